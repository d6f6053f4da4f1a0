import * as api from "../data/api";
import { useLoad } from "../data/load";
import { change } from "../data/state";
import { href, numberIn, type Route } from "../lib/route";
import { Choice, Empty, Heading, Search, Show } from "../parts/basics";
import { JOB, Pager } from "../parts/jobs";
import { Table, type Order } from "../parts/table";

const PAGE = 50;
const STATES: [string, string][] = [
  ["", "All"],
  ["running", "Running"],
  ["completed", "Completed"],
  ["failed", "Failed"],
  ["killed", "Killed"],
];

export const JUDGING = "Goodput and findings are still being worked out for some jobs.";

export function NoJobs() {
  return (
    <Empty title="No jobs yet" command="jobmeter run -- mpirun -np 4 ./solver">
      Put <code>jobmeter run --</code> before any command, and it shows here as it runs.
    </Empty>
  );
}

export function Jobs({ query }: Route) {
  const [q = "", state = "", sort, order] = ["q", "state", "sort", "order"].map(
    (key) => query.get(key) ?? undefined,
  );
  const offset = numberIn(query, "offset") ?? 0;
  const page = useLoad(api.jobs({ q, state, sort, order, offset, limit: PAGE }), {
    keep: true,
    everyMs: 2000,
  });
  const sortBy = ({ by, descending }: Order) =>
    change({ sort: by, order: descending ? "desc" : "asc", offset: undefined });
  return (
    <>
      <Heading title="Jobs">
        <Search
          label="Search id, command or user"
          value={q}
          onChange={(value) => change({ q: value, offset: undefined }, true)}
        />
        <Choice
          label="State"
          value={state}
          choices={STATES}
          onChange={(value) => change({ state: value, offset: undefined })}
        />
      </Heading>
      <div class="card">
        <Show of={page}>
          {({ jobs, next, more, judging }) => (
            <>
              {jobs.length > 0 ? (
                <Table
                  label="Jobs"
                  rows={jobs}
                  keyOf={(job) => job.id}
                  columns={Object.values(JOB)}
                  order={{ by: sort ?? "start_time", descending: order !== "asc" }}
                  onOrder={sortBy}
                />
              ) : q || state || offset ? (
                <Empty title="No job matches">
                  <a href={href(["jobs"])}>Show all jobs</a>
                </Empty>
              ) : (
                <NoJobs />
              )}
              <div class="row foot">
                {judging && <span class="note">{JUDGING} </span>}
                <Pager
                  offset={offset}
                  size={PAGE}
                  shown={jobs.length}
                  more={more ?? next !== undefined}
                  go={(to) => change({ offset: to || undefined })}
                />
              </div>
            </>
          )}
        </Show>
      </div>
    </>
  );
}
