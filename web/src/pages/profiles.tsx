/** Runs, grouped by their command. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Job } from "../data/shapes";
import { change } from "../data/state";
import { count, seconds } from "../lib/format";
import { href, numberIn, type Route } from "../lib/route";
import { Card, Empty, Heading, Search, Show, When } from "../parts/basics";
import { JOB, Pager } from "../parts/jobs";
import { figures, Table } from "../parts/table";
import { NoJobs } from "./jobs";
import { Scaling } from "./scaling";

const PAGE = 50;
const RUNS = 10;
const go = (offset: number) => change({ offset: offset || undefined });

function Commands({ query }: { query: URLSearchParams }) {
  const q = query.get("q") ?? "";
  const offset = numberIn(query, "offset") ?? 0;
  const page = useLoad(api.commands({ q, offset, limit: PAGE }), { keep: true, everyMs: 5000 });
  return (
    <>
      <Heading title="Profiles" note="Runs, grouped by their command.">
        <Search
          label="Search commands"
          value={q}
          onChange={(value) => change({ q: value, offset: undefined }, true)}
        />
        <a class="button" href={href(["compare"])}>
          Compare two runs
        </a>
      </Heading>
      <div class="card">
        <Show of={page}>
          {({ commands: rows, more = false }) => (
            <>
              {rows.length === 0 ? (
                q ? (
                  <Empty title="No command matches" />
                ) : (
                  <NoJobs />
                )
              ) : (
                <Table
                  label="Commands"
                  rows={rows}
                  columns={[
                    {
                      name: "Command",
                      class: "wide",
                      cell: ({ command }) => (
                        <a href={href(["profiles"], { command })}>
                          <code class="clip" title={command}>
                            {command}
                          </code>
                        </a>
                      ),
                    },
                    ...figures(rows, "Runs", (row) => row.runs, count),
                    ...figures(rows, "Fastest", (row) => row.min_seconds, seconds),
                    ...figures(rows, "Mean", (row) => row.mean_seconds, seconds),
                    ...figures(rows, "Slowest", (row) => row.max_seconds, seconds),
                    {
                      name: "Last run",
                      class: "figure",
                      cell: (row) => <When time={row.last_start_time} />,
                    },
                  ]}
                />
              )}
              <Pager offset={offset} size={PAGE} shown={rows.length} more={more} go={go} />
            </>
          )}
        </Show>
      </div>
    </>
  );
}

function Runs({ command, query }: { command: string; query: URLSearchParams }) {
  const offset = numberIn(query, "offset") ?? 0;
  const page = useLoad(api.jobs({ "exact-command": command, offset, limit: RUNS }), { keep: true });
  const [a, b] = [query.get("a") ?? undefined, query.get("b") ?? undefined];
  const pick = ({ id }: Job) =>
    change(
      id === a ? { a: b, b: undefined } : id === b ? { b: undefined } : a ? { b: id } : { a: id },
      true,
    );
  const modelled = page.data?.jobs.find((job) => job.state === "completed" && job.attempts === 1);
  const box = (job: Job) => (
    <input
      type="checkbox"
      aria-label={`Compare ${job.id}`}
      checked={job.id === a || job.id === b}
      onChange={() => pick(job)}
    />
  );
  return (
    <>
      <Heading
        title="Runs of one command"
        up={["Profiles", href(["profiles"])]}
        note={
          <code class="clip" title={command}>
            {command}
          </code>
        }
      />
      <Card
        title="Runs"
        note={!b && "tick two to compare them"}
        tools={
          <button
            class="primary"
            disabled={!a || !b}
            onClick={() => (location.hash = href(["compare"], { a, b }))}
          >
            Compare
          </button>
        }
      >
        <Show of={page}>
          {({ jobs, next, more }) => (
            <>
              {jobs.length === 0 ? (
                <Empty title="This command has no runs" />
              ) : (
                <Table
                  label="Runs"
                  rows={jobs}
                  keyOf={(job) => job.id}
                  columns={[
                    { name: "Pick", cell: box },
                    JOB.id,
                    JOB.state,
                    JOB.start,
                    JOB.size,
                    JOB.duration,
                    JOB.goodput,
                    JOB.lost,
                    JOB.finding,
                  ]}
                />
              )}
              <Pager
                offset={offset}
                size={RUNS}
                shown={jobs.length}
                more={more ?? next !== undefined}
                go={go}
              />
            </>
          )}
        </Show>
      </Card>
      {modelled && <Scaling job={modelled.id} query={query} />}
    </>
  );
}

export function Profiles({ query }: Route) {
  const command = query.get("command");
  return command ? (
    <Runs key={command} command={command} query={query} />
  ) : (
    <Commands query={query} />
  );
}
