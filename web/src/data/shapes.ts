/** The daemon's replies, as far as the page reads them. docs/api.md describes them. */
import type { Curve } from "../lib/curves";
import {
  anything,
  each,
  flag,
  gap,
  label,
  list,
  mapped,
  number,
  numbers,
  object,
  table,
  text,
  type Of,
  type Shape,
} from "./shape";

const pairs = list(list(gap));
const seconds = (points: (number | null)[][]) => points.map(([, y]) => y ?? null);

export const curve: Shape<Curve> = mapped(
  object({ points: pairs }, { min: pairs, max: pairs }),
  ({ points, min, max }) => ({
    x: points.map(([x]) => Number(x)),
    y: seconds(points),
    ...(min && max && { low: seconds(min), high: seconds(max) }),
  }),
);

const seriesName = object({ name: text, kind: text }, { more: number });
export const seriesList = object({ series: list(seriesName) });
export type SeriesName = Of<typeof seriesName>;

const outcome = {
  ...each(text, "state", "end_reason"),
  ...each(number, "exit_code", "signal", "start_time", "end_time", "wall_seconds"),
};

const job = object(
  { id: text, hosts: list(text), missing_hosts: list(text) },
  {
    ...outcome,
    ...each(text, "command", "user", "partition", "cluster", "run_dir", "error"),
    ...each(number, "attempts", "size", "goodput_percent", "lost_seconds"),
    top_finding: object({ cause: text }, { title: text }),
  },
);
export type Job = Of<typeof job>;
export const jobList = object({ jobs: list(job) }, { next: text, more: flag, judging: flag });

const finding = object(
  { cause: text, series: list(text) },
  {
    ...each(text, "title", "scope", "host", "evidence", "advice"),
    ...each(number, "lost_seconds", "rank", "gpu_index", "start_time", "end_time"),
    gpu: label,
    process: object({}, { pid: number, name: text }),
  },
);
export type Finding = Of<typeof finding>;

const rank = object(
  { rank: number, time: numbers },
  {
    ...each(text, "host", "state"),
    ...each(number, "last_rank", "cpu_seconds", "peak_rss_bytes", "read_bytes", "written_bytes"),
    ...each(number, "step_compute_seconds", "step_wait_seconds", "step_data_seconds"),
  },
);
export type Rank = Of<typeof rank>;

const xid = object({ xid: number }, { time: number, ...each(text, "meaning", "uuid") });

const jobGpu = object(
  { throttled_seconds: numbers, xids: list(xid) },
  {
    ...each(text, "host", "uuid", "name"),
    ...each(number, "index", "utilization", "idle_seconds", "energy_joules", "peak_memory_bytes"),
    ...each(number, "memory_bytes", "sm_active", "busy_clock_hertz", "peak_temperature_celsius"),
    ...each(flag, "unused", "shared"),
  },
);

const goodput = object(
  {
    badput_seconds: numbers,
    custom_seconds: numbers,
    unknown: list(text),
    attempts: list(
      object(
        {},
        {
          ...outcome,
          ended_cleanly: flag,
          ...each(number, "first_step", "last_step", "redone_steps"),
        },
      ),
    ),
  },
  each(
    number,
    "elapsed_seconds",
    "productive_seconds",
    "goodput_percent",
    "disruptions",
    "max_productive_step",
    "ideal_step_seconds",
  ),
);

const timeline = object({
  start_time: number,
  period_seconds: number,
  seconds: table(list(number)),
});
export type Timeline = Of<typeof timeline>;

const unchecked = object({ what: text }, each(text, "why", "command"));

export const period = object(
  {
    periodic: flag,
    phases: list(mapped(list(number), ([from = NaN, to = NaN]) => ({ from, to }))),
  },
  {
    ...each(number, "period_seconds", "confidence", "next_phase_time"),
    ...each(text, "reason", "metric"),
  },
);
export type Period = Of<typeof period>;

const windowOf = object({ window_seconds: number });

export const view = object(
  {
    job,
    findings: list(finding),
    attempts: list(
      object({ hosts: list(text) }, { ...outcome, scheduler_id: text, queued_seconds: number }),
    ),
    ...each(numbers, "time", "resources", "allotted", "progress", "counters", "left_out"),
    ...each(table(numbers), "gauges", "histograms"),
    params: table(label),
    ranks: list(rank),
    gpus: list(jobGpu),
    unchecked: list(unchecked),
    series: list(seriesName),
    traces: table(curve),
    rolling_goodput: list((value, where) => ({
      ...windowOf(value, where),
      curve: curve(value, where),
    })),
  },
  {
    goodput,
    timeline,
    period,
    step_times: curve,
    mpi: object({ functions: table(numbers) }, { library: text }),
  },
);
export type View = Of<typeof view>;

export const overview = object(
  { ...each(numbers, "states", "lost_seconds", "badput_seconds"), costliest: list(job) },
  { ...each(number, "wall_seconds", "productive_seconds"), judging: flag },
);

export const commands = object(
  {
    commands: list(
      object(
        { command: text, runs: number },
        each(number, "last_start_time", "min_seconds", "mean_seconds", "max_seconds"),
      ),
    ),
  },
  { more: flag },
);

const side: Shape<string | number> = (value, where) =>
  typeof value === "string" ? value : number(value, where);
const change = object({ name: text }, { a: side, b: side, change: number, ratio: number });
export type Change = Of<typeof change>;
export const comparison = object({
  jobs: list(job),
  left_out: numbers,
  ...each(
    list(change),
    "goodput",
    "training_time",
    "time",
    "resources",
    "mpi",
    "counters",
    "gauges",
    "histograms",
    "params",
  ),
});

const fit = mapped(pairs, (rows): Curve => {
  const column = (place: number) => rows.map((row) => row[place] ?? null);
  return { x: column(0).map(Number), y: column(1), low: column(2), high: column(3) };
});
const model = object(
  {
    metric: text,
    formula: text,
    points: list(object({ at: numbers, value: number }, each(number, "min", "max"))),
  },
  { smape: number, curve: object({ parameter: text, at: numbers, points: fit }) },
);
export type Model = Of<typeof model>;
export const models = object(
  { models: list(model), parameters: list(text), notes: list(text), next_runs: list(numbers) },
  { why: text, runs: number },
);

const size = object(
  { ranks: number },
  each(
    number,
    "seconds",
    "low",
    "high",
    "efficiency",
    "core_hours",
    "measured_seconds",
    "energy_joules",
  ),
);
export const advice = object(
  { sizes: list(size), at: numbers },
  {
    ...each(size, "fastest", "largest_efficient"),
    bottleneck: object({ function: text }, each(number, "share", "ranks")),
  },
);
export type Advice = Of<typeof advice>;

const node = object(
  { name: text },
  {
    ...each(text, "parent", "url"),
    ...each(flag, "up", "stale"),
    ...each(
      number,
      "last_seen",
      "cpu_busy_ratio",
      "memory_available_bytes",
      "memory_size_bytes",
      "load1",
      "running_jobs",
    ),
  },
);
export type Node = Of<typeof node>;
/** The node whose daemon serves the page comes first. */
export const nodes = object(
  { nodes: list(node), ...each(number, "total", "up", "left_out") },
  { root_url: text },
);

export const offenders = object(
  {
    hosts: list(
      object(
        { name: text, causes: numbers },
        each(number, "lost_seconds", "lost_share", "jobs", "affected_jobs"),
      ),
    ),
    exclude: list(text),
  },
  each(number, "jobs", "unread_jobs"),
);

const gpu = object(
  {
    uuid: text,
    processes: list(
      object(
        { pid: number },
        { ...each(text, "name", "job"), ...each(number, "memory_bytes", "utilization_ratio") },
      ),
    ),
  },
  {
    name: text,
    lost: flag,
    ...each(
      number,
      "index",
      "utilization_ratio",
      "memory_used_bytes",
      "memory_total_bytes",
      "temperature_celsius",
      "power_watts",
      "clock_hertz",
    ),
  },
);
export type Gpu = Of<typeof gpu>;
export const gpus = object({ gpus: list(gpu), xids: list(xid) }, { trouble: text });
export type Gpus = Of<typeof gpus>;

const scrape = object(
  { url: text },
  { error: text, ...each(number, "last_success_time", "period_seconds") },
);
export type Scrape = Of<typeof scrape>;
export const scrapes = object({ scrapes: list(scrape) });

const probeFacts = object(
  { name: text, behind: list(object({}, { ...each(text, "host", "name"), port: number })) },
  {
    ...each(text, "url", "state", "error"),
    ...each(number, "checks", "failures", "threshold_seconds"),
  },
);
const probe = (value: unknown, where: string) => ({
  ...probeFacts(value, where),
  curve: curve(value, where),
});
export type Probe = Of<typeof probe>;
export const probes = object({ probes: list(probe) });

const problem = object(
  {
    name: text,
    state: text,
    findings: list(finding),
    chain: list(object({}, each(text, "kind", "text"))),
    unchecked: list(unchecked),
  },
  {
    ...each(number, "id", "start_time", "end_time", "value"),
    ...each(text, "severity", "summary", "condition", "node", "job", "series", "end_reason"),
  },
);
export type Problem = Of<typeof problem>;
export const problems = mapped(
  object({ problems: list(problem) }, { left_out: number }),
  ({ problems, left_out = 0 }) => ({ problems, total: problems.length + left_out }),
);

const rule = object(
  { name: text },
  {
    ...each(text, "series", "scope", "job", "severity", "summary", "origin"),
    ...each(number, "above", "below", "equals", "breaches", "samples"),
    rate: flag,
  },
);
export type Rule = Of<typeof rule>;
export const rules = object({ rules: list(rule) });

export const kubernetes = object(
  {
    enabled: flag,
    jobs: list(
      object(
        { id: text },
        {
          ...each(text, "kind", "state", "uid"),
          ...each(
            number,
            "creation_time",
            "pods",
            "ready_pods",
            "wanted_pods",
            "scheduling_goodput",
            "proxy_runtime_goodput",
            "ready_seconds",
            "pending_seconds",
            "interruptions",
          ),
        },
      ),
    ),
    node_pools: list(
      object(
        { name: text },
        {
          available: flag,
          ...each(
            number,
            "nodes",
            "ready_nodes",
            "availability",
            "interruptions",
            "recoveries",
            "recovery_seconds",
          ),
        },
      ),
    ),
    resources: list(object({ name: text, state: text })),
    troubles: list(text),
  },
  { ...each(flag, "leader", "synced"), job_count: number, next: text },
);

const parameters = list(
  object(
    { name: text, in: text },
    { description: text, required: flag, schema: object({}, { type: text }) },
  ),
);
const operation = object(
  { parameters, responses: table(object({}, { description: text })) },
  { summary: text, requestBody: anything },
);
const pathItem = object({ parameters }, each(operation, "get", "post", "put", "delete"));

export const openapi = mapped(
  object({ info: object({ version: text }), paths: table(pathItem) }),
  ({ info, paths }) => ({
    version: info.version,
    operations: Object.entries(paths).flatMap(([path, item]) =>
      (["get", "post", "put", "delete"] as const).flatMap((method) => {
        const found = item[method];
        return found
          ? [
              {
                ...found,
                method: method.toUpperCase(),
                path,
                parameters: [...item.parameters, ...found.parameters],
              },
            ]
          : [];
      }),
    ),
  }),
);
export type Operation = Of<typeof openapi>["operations"][number];
