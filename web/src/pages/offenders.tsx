/** The hosts to which jobs lost time. Each job is read for it, so it is asked for, and only once. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import { change } from "../data/state";
import { count, plural, ratio, seconds } from "../lib/format";
import { slicesOf } from "../lib/words";
import { Card, Choice, Show } from "../parts/basics";
import { figures, Table } from "../parts/table";

const SPANS: [string, string][] = [
  ["1d", "Last day"],
  ["7d", "Last week"],
  ["30d", "Last 30 days"],
];

export function Offenders({ since }: { since: string }) {
  const loaded = useLoad(since ? api.offenders(since) : undefined, { everyMs: 0 });
  return (
    <Card
      title="Hosts that cost time"
      note={!since && "choose how far back to look"}
      tools={
        <Choice
          label="Jobs to look at"
          value={since}
          choices={SPANS}
          onChange={(value) => change({ since: value })}
        />
      }
    >
      {since && (
        <Show of={loaded}>
          {({ hosts, exclude, jobs = 0, unread_jobs }) => {
            const rows = hosts.filter((host) => host.lost_seconds);
            return (
              <>
                {rows.length === 0 ? (
                  <p>No lost time was traced to a host in {plural(jobs, "job")}.</p>
                ) : (
                  <Table
                    label="Hosts that cost time"
                    rows={rows}
                    limit={10}
                    columns={[
                      { name: "Host", cell: (host) => <b>{host.name}</b> },
                      {
                        name: "Causes",
                        class: "wrap",
                        cell: (host) =>
                          slicesOf(host.causes)
                            .map((cause) => cause.name)
                            .join(", "),
                      },
                      ...figures(rows, "Lost", (host) => host.lost_seconds, seconds),
                      ...figures(rows, "Of its use", (host) => host.lost_share, ratio),
                      ...figures(rows, "Jobs hit", (host) => host.affected_jobs, count),
                      ...figures(rows, "Jobs", (host) => host.jobs, count),
                    ]}
                  />
                )}
                {exclude.length > 0 && <pre>sbatch --exclude={exclude.join()}</pre>}
                {Boolean(unread_jobs) && (
                  <p class="note">
                    There was no time to read {count(unread_jobs)} more; <code>jobmeter nodes</code>{" "}
                    reads all.
                  </p>
                )}
              </>
            );
          }}
        </Show>
      )}
    </Card>
  );
}
