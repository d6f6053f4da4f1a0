/** A node's figures, GPUs, scrapes and history. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Gpu, Node, Scrape } from "../data/shapes";
import { bytes, celsius, count, hertz, ratio, seconds, share, watts } from "../lib/format";
import type { Span } from "../lib/route";
import { labelText, nameOf } from "../lib/series";
import { Badge, Command, Empty, Meter, Show, Stat, When } from "./basics";
import { figures, Table } from "./table";
import { Together, TraceCard, type Panel, type PanelLine } from "./traces";

export function memoryUse(node: Node): number | undefined {
  const free = share(node.memory_available_bytes, node.memory_size_bytes);
  return free === undefined ? undefined : 1 - free;
}

export function NodeStats({ node }: { node: Node }) {
  return (
    <>
      <Stat name="CPU busy" value={ratio(node.cpu_busy_ratio)} fill={node.cpu_busy_ratio}>
        load {count(node.load1)}
      </Stat>
      <Stat name="Memory in use" value={ratio(memoryUse(node))} fill={memoryUse(node)}>
        of {bytes(node.memory_size_bytes)}
      </Stat>
    </>
  );
}

export function GpuTable({ rows }: { rows: Gpu[] }) {
  const memory = (gpu: Gpu) => share(gpu.memory_used_bytes, gpu.memory_total_bytes);
  return (
    <Table
      label="GPUs"
      rows={rows}
      limit={16}
      columns={[
        {
          name: "GPU",
          cell: (gpu) => (
            <span title={gpu.uuid}>
              <b>{gpu.index}</b> {gpu.name ?? gpu.uuid} {gpu.lost && <Badge state="lost" />}
            </span>
          ),
        },
        {
          name: "Used",
          class: "figure",
          value: (gpu) => gpu.utilization_ratio,
          cell: (gpu) => <Meter fill={gpu.utilization_ratio} />,
        },
        {
          name: "Memory",
          class: "figure",
          value: memory,
          cell: (gpu) => <Meter fill={memory(gpu)} text={bytes(gpu.memory_used_bytes)} />,
        },
        ...figures(rows, "Of", (gpu) => gpu.memory_total_bytes, bytes),
        ...figures(rows, "Clock", (gpu) => gpu.clock_hertz, hertz),
        ...figures(rows, "Temperature", (gpu) => gpu.temperature_celsius, celsius),
        ...figures(rows, "Power", (gpu) => gpu.power_watts, watts),
      ]}
    />
  );
}

export function Scrapes({ rows }: { rows: Scrape[] }) {
  if (rows.length === 0)
    return (
      <Empty
        icon="traces"
        title="Nothing is scraped"
        command="jobmeter serve --scrape localhost:9100"
      >
        An exporter's series can join this node's.
      </Empty>
    );
  return (
    <Table
      label="Scrapes"
      rows={rows}
      columns={[
        {
          name: "Target",
          class: "wide",
          cell: (row) => (
            <>
              <Command text={row.url} />
              <span class="clip note" title={row.error}>
                {row.error}
              </span>
            </>
          ),
        },
        {
          name: "State",
          cell: (row) => (
            <Badge state={row.error ? "down" : row.last_success_time ? "up" : "waiting"} />
          ),
        },
        {
          name: "Last success",
          class: "figure",
          cell: (row) => (row.last_success_time ? <When time={row.last_success_time} /> : "never"),
        },
        ...figures(rows, "Every", (row) => row.period_seconds, seconds),
      ]}
    />
  );
}

const cpu = (mode: string, name: string): [string, string] => [
  `jobmeter_node_cpu_seconds_total{mode="${mode}"}`,
  name,
];

/** A line without a name is drawn once for each series of that name. */
const HISTORY: Panel[] = [
  {
    title: "CPU",
    note: "cores",
    lines: [cpu("user", "User"), cpu("system", "System"), cpu("iowait", "Waiting for I/O")],
    rate: true,
    format: count,
  },
  { title: "CPU busy", lines: [["jobmeter_node_cpu_busy_ratio", "Busy"]], rate: false, top: 1 },
  {
    title: "Memory",
    lines: [
      ["jobmeter_node_memory_available_bytes", "Available"],
      ["jobmeter_node_memory_cached_bytes", "Page cache"],
    ],
    rate: false,
  },
  { title: "GPU use", lines: [["jobmeter_gpu_utilization_ratio", ""]], rate: false, top: 1 },
  { title: "GPU memory", lines: [["jobmeter_gpu_memory_used_bytes", ""]], rate: false },
  { title: "Load", lines: [["jobmeter_node_load1", "Over a minute"]], rate: false },
  { title: "Running jobs", lines: [["jobmeter_node_running_jobs", "Jobs"]], rate: false },
  {
    title: "Disks",
    lines: [
      ["jobmeter_node_disk_read_bytes_total", "Read"],
      ["jobmeter_node_disk_written_bytes_total", "Written"],
    ],
    rate: true,
  },
  {
    title: "Network",
    lines: [
      ["jobmeter_node_network_received_bytes_total", "Received"],
      ["jobmeter_node_network_sent_bytes_total", "Sent"],
    ],
    rate: true,
  },
];

function panelsOf(traced: string[]): Panel[] {
  const linesOf = ([series, name]: PanelLine): PanelLine[] => {
    const members = traced.filter((each) => each === series || nameOf(each) === series);
    if (name) return members.length ? [[series, name]] : [];
    return members.slice(0, 8).map((each) => [each, labelText(each.replace(/,uuid=".*"/, ""))]);
  };
  return HISTORY.map((panel) => ({ ...panel, lines: panel.lines.flatMap(linesOf) })).filter(
    (panel) => panel.lines.length,
  );
}

export function History({
  name,
  zoom,
  last,
  limit,
}: {
  name: string;
  zoom?: Span;
  last: number;
  limit?: number;
}) {
  const source: api.Source = { kind: "node", name };
  return (
    <Show of={useLoad(api.series(source), { everyMs: 5000 })}>
      {({ series }) => (
        <Together zoom={zoom} last={last}>
          <div class="grid">
            {panelsOf(series.map((each) => each.name))
              .slice(0, limit)
              .map((panel) => (
                <TraceCard
                  key={panel.title}
                  window={{ source, live: true, zoom, last }}
                  panel={panel}
                />
              ))}
          </div>
        </Together>
      )}
    </Show>
  );
}
