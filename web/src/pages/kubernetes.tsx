import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Of } from "../data/shape";
import type { kubernetes } from "../data/shapes";
import { change } from "../data/state";
import { count, plural, ratio, seconds, share } from "../lib/format";
import type { Route } from "../lib/route";
import {
  Badge,
  Card,
  Empty,
  Failure,
  Heading,
  JobLink,
  Meter,
  Search,
  Select,
  Show,
  Stat,
  When,
} from "../parts/basics";
import { figures, Table } from "../parts/table";

type Cluster = Of<typeof kubernetes>;
const ANY = "any state";
const STATES = [ANY, "pending", "running", "restarting", "suspended", "completed", "failed"];
const sum = <T,>(rows: T[], value: (row: T) => number | undefined) =>
  rows.reduce((all, row) => all + (value(row) ?? 0), 0);

function Stats({ cluster }: { cluster: Cluster }) {
  const { jobs, node_pools: pools } = cluster;
  const ready = sum(jobs, (job) => job.ready_seconds);
  const goodput = share(ready, ready + sum(jobs, (job) => job.pending_seconds));
  const [readyNodes, nodes] = [
    sum(pools, (pool) => pool.ready_nodes),
    sum(pools, (pool) => pool.nodes),
  ];
  return (
    <div class="stats">
      <Stat name="Jobs" value={count(cluster.job_count ?? jobs.length)} />
      <Stat name="Scheduling goodput" value={ratio(goodput)} fill={goodput}>
        time with all pods ready, of the jobs below
      </Stat>
      <Stat name="Nodes ready" value={count(readyNodes)} fill={share(readyNodes, nodes)}>
        of {count(nodes)}, in {plural(pools.length, "pool")}
      </Stat>
    </div>
  );
}

function JobTable({ rows }: { rows: Cluster["jobs"] }) {
  return (
    <Table
      label="Kubernetes jobs"
      rows={rows}
      keyOf={(job) => job.uid ?? job.id}
      columns={[
        { name: "Job", value: (job) => job.id, cell: (job) => <JobLink id={job.id} /> },
        { name: "Kind", class: "minor", value: (job) => job.kind, cell: (job) => job.kind },
        { name: "State", value: (job) => job.state, cell: (job) => <Badge state={job.state} /> },
        { name: "Created", class: "minor", cell: (job) => <When time={job.creation_time} /> },
        {
          name: "Pods ready",
          class: "figure",
          cell: (job) => `${count(job.ready_pods)} of ${count(job.wanted_pods ?? job.pods)}`,
        },
        {
          name: "Scheduling goodput",
          class: "figure",
          value: (job) => job.scheduling_goodput,
          cell: (job) => <Meter fill={job.scheduling_goodput} />,
        },
        ...figures(rows, "Runtime goodput", (job) => job.proxy_runtime_goodput, ratio),
        ...figures(rows, "Pending", (job) => job.pending_seconds, seconds),
        ...figures(rows, "Interruptions", (job) => job.interruptions, count),
      ]}
    />
  );
}

function Pools({ rows }: { rows: Cluster["node_pools"] }) {
  if (rows.length === 0) return <Empty icon="nodes" title="No nodes are known" />;
  return (
    <Table
      label="Node pools"
      rows={rows}
      columns={[
        { name: "Pool", value: (pool) => pool.name, cell: (pool) => <b>{pool.name}</b> },
        {
          name: "State",
          cell: (pool) => <Badge state={pool.available ? "available" : "degraded"} />,
        },
        {
          name: "Nodes ready",
          class: "figure",
          cell: (pool) => `${count(pool.ready_nodes)} of ${count(pool.nodes)}`,
        },
        {
          name: "Availability",
          class: "figure",
          value: (pool) => pool.availability,
          cell: (pool) => <Meter fill={pool.availability} />,
        },
        ...figures(rows, "Interruptions", (pool) => pool.interruptions, count),
        ...figures(
          rows,
          "Mean time to recover",
          (pool) => share(pool.recovery_seconds, pool.recoveries),
          seconds,
        ),
      ]}
    />
  );
}

function Body({ cluster, query }: { cluster: Cluster; query: URLSearchParams }) {
  const watched = cluster.resources
    .filter(({ state }) => state === "watching")
    .map(({ name }) => name);
  return (
    <>
      {cluster.troubles.map((trouble) => (
        <Failure key={trouble} message={trouble} />
      ))}
      {cluster.leader === false && (
        <p class="note">This replica does not hold the lease, so another one counts.</p>
      )}
      {cluster.synced === false && <p class="note">The cluster has not been listed in full yet.</p>}
      <Stats cluster={cluster} />
      <Card title="Jobs">
        {cluster.jobs.length ? (
          <JobTable rows={cluster.jobs} />
        ) : (
          <Empty
            icon="kubernetes"
            title={query.size ? "No job matches" : "The cluster has no jobs"}
          />
        )}
        {(cluster.next ?? query.get("after")) && (
          <div class="row tools">
            <button disabled={!query.has("after")} onClick={() => change({ after: undefined })}>
              Newest
            </button>
            <button disabled={!cluster.next} onClick={() => change({ after: cluster.next })}>
              Older
            </button>
          </div>
        )}
      </Card>
      <Card title="Node pools">
        <Pools rows={cluster.node_pools} />
      </Card>
      {watched.length > 0 && <p class="note">Watching {watched.join(", ")}.</p>}
    </>
  );
}

export function Kubernetes({ query }: Route) {
  const [namespace = "", state, after] = ["namespace", "state", "after"].map(
    (key) => query.get(key) ?? undefined,
  );
  const loaded = useLoad(api.kubernetes({ namespace, state, after }), { keep: true });
  return (
    <>
      <Heading title="Kubernetes">
        {loaded.data?.enabled && (
          <>
            <Search
              label="Namespace"
              value={namespace}
              onChange={(value) => change({ namespace: value.trim(), after: undefined }, true)}
            />
            <Select
              label="State"
              value={state ?? ANY}
              choices={STATES}
              onChange={(value) => change({ state: value !== ANY && value, after: undefined })}
            />
          </>
        )}
      </Heading>
      <Show of={loaded}>
        {(cluster) =>
          cluster.enabled ? (
            <Body cluster={cluster} query={query} />
          ) : (
            <div class="card">
              <Empty
                icon="kubernetes"
                title="No cluster is watched"
                command="jobmeter serve --kubeconfig ~/.kube/config"
              >
                With a cluster, this page shows its training jobs, their scheduling goodput and its
                node pools.
              </Empty>
            </div>
          )
        }
      </Show>
    </>
  );
}
