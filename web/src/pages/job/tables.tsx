import { useState } from "preact/hooks";
import type { Finding, View } from "../../data/shapes";
import { change, route } from "../../data/state";
import {
  bytes,
  celsius,
  count,
  formatOf,
  hertz,
  joules,
  moment,
  ratio,
  seconds,
  share,
} from "../../lib/format";
import { ending, leftOut } from "../../lib/job";
import { toggled } from "../../lib/route";
import { byInterest } from "../../lib/series";
import { matches } from "../../lib/words";
import { Badge, Card, Command, Empty, Meter, Search } from "../../parts/basics";
import { AxisContext } from "../../parts/plot";
import { figures, Table, type Column } from "../../parts/table";
import { TraceCard } from "../../parts/traces";
import { jobAxis, panelOf } from "./charts";

export function MpiCalls({ view }: { view: View }) {
  const rows = Object.entries(view.mpi?.functions ?? {})
    .map(([name, { calls, seconds = 0, bytes }]) => ({ name, calls, seconds, bytes }))
    .sort((a, b) => b.seconds - a.seconds);
  const all = rows.reduce((sum, row) => sum + row.seconds, 0);
  if (rows.length === 0) return null;
  return (
    <Card title="MPI calls" note="mean rank">
      <Table
        label="MPI calls"
        rows={rows}
        limit={8}
        columns={[
          {
            name: "Function",
            class: "wide",
            value: (row) => row.name,
            cell: (row) => <Command text={row.name} />,
          },
          {
            name: "Share of MPI time",
            class: "figure minor",
            cell: (row) => <Meter fill={share(row.seconds, all)} />,
          },
          ...figures(rows, "Time", (row) => row.seconds, seconds),
          ...figures(rows, "Calls", (row) => row.calls, count),
          ...figures(rows, "Sent", (row) => row.bytes, bytes),
        ]}
      />
    </Card>
  );
}

export function Gpus({ view, chosen }: { view: View; chosen?: Finding }) {
  const rows = view.gpus;
  type Row = (typeof rows)[number];
  const accused = (gpu: Row) =>
    chosen?.gpu !== undefined &&
    [gpu.uuid, String(gpu.index)].includes(chosen.gpu) &&
    (chosen.host ?? gpu.host) === gpu.host;
  const notes = (gpu: Row) =>
    [
      gpu.unused && "unused",
      gpu.shared && "shared",
      ...Object.entries(gpu.throttled_seconds).map(
        ([reason, time]) => time > 0 && `throttled ${seconds(time)} (${reason})`,
      ),
      ...gpu.xids.slice(0, 3).map((xid) => `Xid ${xid.xid}`),
    ]
      .filter(Boolean)
      .join(", ");
  if (rows.length === 0) return null;
  return (
    <Card title="GPUs" note={leftOut(view, "gpus")} marked={rows.some(accused)}>
      <Table
        label="GPUs"
        rows={[...rows].sort((a, b) => Number(accused(b)) - Number(accused(a)))}
        limit={8}
        marked={accused}
        columns={[
          { name: "Host", value: (gpu) => gpu.host, cell: (gpu) => gpu.host },
          {
            name: "GPU",
            cell: (gpu) => (
              <span title={gpu.uuid}>
                <b>{gpu.index}</b> {gpu.name ?? gpu.uuid}
              </span>
            ),
          },
          {
            name: "Used",
            class: "figure",
            value: (gpu) => gpu.utilization,
            cell: (gpu) => <Meter fill={gpu.utilization} />,
          },
          ...figures(rows, "SMs active", (gpu) => gpu.sm_active, ratio),
          ...figures(rows, "Idle", (gpu) => gpu.idle_seconds, seconds),
          ...figures(rows, "Peak memory", (gpu) => gpu.peak_memory_bytes, bytes),
          ...figures(rows, "Clock", (gpu) => gpu.busy_clock_hertz, hertz),
          ...figures(rows, "Hottest", (gpu) => gpu.peak_temperature_celsius, celsius),
          ...figures(rows, "Energy", (gpu) => gpu.energy_joules, joules),
          ...(rows.some(notes) ? [{ name: "Notes", class: "wrap", cell: notes }] : []),
        ]}
      />
    </Card>
  );
}

export function Attempts({ view }: { view: View }) {
  const logged = view.goodput?.attempts ?? [];
  // torchrun's own restarts are attempts of the ledger alone.
  const seen = view.attempts.length === logged.length || logged.length < 2 ? view.attempts : [];
  const rows = Array.from({ length: Math.max(logged.length, seen.length) }, (_, place) => ({
    number: place + 1,
    ...(seen.length > logged.length ? undefined : logged[place]),
    ...seen[place],
  }));
  type Row = (typeof rows)[number];
  const stateOf = (row: Row) =>
    row.state ??
    (row.ended_cleanly ? "completed" : row.number < rows.length ? "cut short" : view.job.state);
  if (rows.length < 2) return null;
  return (
    <Card title="Attempts" note={leftOut(view, "attempts")}>
      <Table
        label="Attempts"
        rows={rows}
        limit={8}
        columns={[
          {
            name: "Attempt",
            cell: (row) => (
              <>
                <b>{row.number}</b> <span class="note">{row.scheduler_id}</span>
              </>
            ),
          },
          {
            name: "End",
            cell: (row) => (
              <>
                <Badge state={stateOf(row)} /> <span class="note">{ending(row)}</span>
              </>
            ),
          },
          { name: "Started", cell: (row) => moment(row.start_time) },
          ...figures(rows, "Duration", (row) => row.wall_seconds, seconds),
          ...figures(rows, "Queued", (row) => row.queued_seconds, seconds),
          ...figures(rows, "From step", (row) => row.first_step, count),
          ...figures(rows, "To step", (row) => row.last_step, count),
          ...figures(rows, "Redone", (row) => row.redone_steps, count),
        ]}
      />
    </Card>
  );
}

interface Metric {
  name: string;
  kind: string;
  figures: Record<string, number | undefined>;
}

export function Metrics({ view }: { view: View }) {
  const [search, setSearch] = useState("");
  const charted = route.value.query.getAll("series");
  const { window, axis } = jobAxis(view);
  const all: Metric[] = [
    ...Object.entries(view.counters).map(([name, last]) => ({
      name,
      kind: "counter",
      figures: { last },
    })),
    ...Object.entries(view.gauges).map(([name, figures]) => ({ name, kind: "gauge", figures })),
    ...Object.entries(view.histograms).map(([name, figures]) => ({
      name,
      kind: "histogram",
      figures,
    })),
  ];
  const rows = all
    .filter((row) => matches(row.name, search))
    .sort((a, b) => byInterest(a.name, b.name));
  const column = (name: string, key: string, more = ""): Column<Metric>[] =>
    rows.some((row) => key in row.figures)
      ? [
          {
            name,
            class: `figure ${more}`,
            value: (row) => row.figures[key],
            cell: (row) => key in row.figures && formatOf(row.name)(row.figures[key]),
          },
        ]
      : [];
  const toggle = (name: string) => change({ series: toggled(charted, name) }, true);
  const chartButton = ({ name, kind }: Metric) =>
    kind !== "histogram" &&
    panelOf(view, name) && (
      <button
        aria-pressed={charted.includes(name)}
        aria-label={`Chart ${name}`}
        onClick={() => toggle(name)}
      >
        Chart
      </button>
    );
  if (all.length === 0) return null;
  return (
    <>
      <Card
        title="Counters and gauges"
        note={leftOut(view, "counters", "gauges", "histograms")}
        tools={<Search label="Search series" value={search} onChange={setSearch} />}
      >
        {rows.length === 0 ? (
          <Empty title="No series matches" />
        ) : (
          <Table
            label="Counters and gauges"
            rows={rows}
            limit={10}
            keyOf={(row) => row.kind + row.name}
            columns={[
              {
                name: "Series",
                class: "wide",
                value: (row) => row.name,
                cell: (row) => <Command text={row.name} />,
              },
              {
                name: "Kind",
                class: "minor note",
                value: (row) => row.kind,
                cell: (row) => row.kind,
              },
              ...column("Total or last", "last"),
              ...column("Mean", "avg", "minor"),
              ...column("Min", "min", "minor"),
              ...column("Max", "max", "minor"),
              ...column("99% below", "p99", "minor"),
              { name: "Trace", class: "action", cell: chartButton },
            ]}
          />
        )}
      </Card>
      <AxisContext.Provider value={axis}>
        <div class="grid">
          {charted
            .flatMap((name) => panelOf(view, name) ?? [])
            .map((panel) => (
              <TraceCard
                key={panel.title}
                window={window}
                panel={panel}
                tools={<button onClick={() => toggle(panel.title)}>Remove</button>}
              />
            ))}
        </div>
      </AxisContext.Provider>
    </>
  );
}
