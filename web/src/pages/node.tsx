/** One host: its GPUs, what runs on it, and its history. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Gpu, Node } from "../data/shapes";
import { bytes, count, ratio } from "../lib/format";
import { href, type Route } from "../lib/route";
import {
  Badge,
  Card,
  Empty,
  Failure,
  Heading,
  JobLink,
  RawLink,
  Show,
  Stat,
  When,
} from "../parts/basics";
import { JOB } from "../parts/jobs";
import { GpuTable, History, NodeStats, Scrapes } from "../parts/machine";
import { figures, Table } from "../parts/table";
import { timeAsked, TimeBar } from "../parts/traces";

function GpuCards({ gpus }: { gpus: Gpu[] }) {
  const rows = gpus.flatMap((gpu) =>
    gpu.processes.map((process) => ({ ...process, gpu: gpu.index })),
  );
  if (gpus.length === 0) return null;
  return (
    <>
      <Card title="GPUs">
        <GpuTable rows={gpus} />
      </Card>
      <Card title="Processes on GPUs">
        {rows.length === 0 ? (
          <p class="note">No process holds a GPU.</p>
        ) : (
          <Table
            label="Processes on GPUs"
            rows={rows}
            limit={16}
            columns={[
              {
                name: "Process",
                value: (row) => row.name,
                cell: (row) => (
                  <>
                    {row.name} <span class="note">pid {row.pid}</span>
                  </>
                ),
              },
              { name: "Job", cell: (row) => row.job && <JobLink id={row.job} /> },
              ...figures(rows, "GPU", (row) => row.gpu, count),
              ...figures(rows, "Use", (row) => row.utilization_ratio, ratio),
              ...figures(rows, "Memory", (row) => row.memory_bytes, bytes),
            ]}
          />
        )}
      </Card>
    </>
  );
}

function OwnDevices() {
  return (
    <Show of={useLoad(api.gpus())}>
      {({ gpus, xids, trouble }) => (
        <>
          {trouble && <Failure message={`The GPUs cannot be read: ${trouble}`} />}
          <GpuCards gpus={gpus} />
          {xids.length > 0 && (
            <Card title="GPU errors">
              <Table
                label="GPU errors"
                rows={[...xids].reverse()}
                limit={5}
                columns={[
                  { name: "When", cell: (row) => <When time={row.time} /> },
                  {
                    name: "GPU",
                    cell: (row) => gpus.find((gpu) => gpu.uuid === row.uuid)?.index ?? row.uuid,
                  },
                  { name: "Xid", cell: (row) => row.xid },
                  { name: "Meaning", class: "wrap", cell: (row) => row.meaning },
                ]}
              />
            </Card>
          )}
        </>
      )}
    </Show>
  );
}

function MemberDevices({ name }: { name: string }) {
  return (
    <Show of={useLoad(api.member(name), { everyMs: 10_000 })}>
      {({ gpus, scrapes }) => (
        <>
          <GpuCards gpus={gpus} />
          {scrapes.length > 0 && (
            <Card title="Scrapes">
              <Scrapes rows={scrapes} />
            </Card>
          )}
        </>
      )}
    </Show>
  );
}

function Body({ node, own }: { node: Node; own: boolean }) {
  const { zoom, last } = timeAsked(300);
  const running = useLoad(api.jobs({ state: "running", limit: 1000 }), { everyMs: 5000 });
  const jobs = running.data?.jobs.filter((job) => job.hosts.includes(node.name)) ?? [];
  return (
    <>
      <div class="stats">
        <NodeStats node={node} />
        <Stat name="Running jobs" value={count(node.running_jobs)} />
      </div>
      {jobs.length > 0 && (
        <Card title="Running here">
          <Table
            label="Running here"
            rows={jobs}
            limit={10}
            columns={[JOB.id, JOB.command, JOB.user, JOB.duration, JOB.size, JOB.finding]}
          />
        </Card>
      )}
      {own ? <OwnDevices /> : node.up && <MemberDevices name={node.name} />}
      <TimeBar zoom={zoom} last={last} />

      <History name={node.name} zoom={zoom} last={last} />
    </>
  );
}

export function NodePage({ path }: Route) {
  const name = path[1] ?? "";
  const tree = useLoad(api.nodes({ name, limit: 2 }));
  const node = tree.data?.nodes.find((each) => each.name === name);
  const note =
    node && !node.up ? (
      <>
        These are its last figures. It was seen <When time={node.last_seen} />.
      </>
    ) : (
      node?.parent && (
        <>
          Reports to <a href={href(["nodes", node.parent])}>{node.parent}</a>
        </>
      )
    );
  return (
    <>
      <Heading
        title={name}
        up={["Nodes", href(["nodes"])]}
        badge={node && <Badge state={node.up ? "up" : "down"} />}
        note={note}
      >
        <a class="button" href={href(["traces"], { node: name })}>
          Traces
        </a>
        <RawLink path={api.metricsPath({ node: name })}>Prometheus</RawLink>
      </Heading>
      <Show of={tree}>
        {({ nodes }) =>
          node ? (
            <Body node={node} own={node === nodes[0]} />
          ) : (
            <div class="card">
              <Empty icon="nodes" title="There is no such node">
                Only nodes that have joined this daemon are known here.
              </Empty>
            </div>
          )
        }
      </Show>
    </>
  );
}
