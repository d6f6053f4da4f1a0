/** What the job page works out from a view. */
import type { Finding, Job, Rank, View } from "../data/shapes";
import { extent } from "./curves";
import { bytes, count, seconds, type Format } from "./format";
import type { Span } from "./route";
import { bucketName, COLOURS, inWords, slicesOf, type Slice } from "./words";

export function duration(job: Job, nowMs: number): number | undefined {
  if (job.wall_seconds !== undefined || job.start_time === undefined) return job.wall_seconds;
  return (job.end_time ?? nowMs / 1000) - job.start_time;
}

export function ending({
  exit_code,
  signal,
  end_reason,
  state,
}: Pick<Job, "exit_code" | "signal" | "end_reason" | "state">): string | undefined {
  if (signal) return `signal ${signal}`;
  if (exit_code) return `exit code ${exit_code}`;
  return end_reason === state ? undefined : end_reason;
}

export const titleOf = (finding: { cause: string; title?: string }) =>
  finding.title ?? inWords(finding.cause);

export function placesOf({
  host,
  rank,
  gpu_index,
  gpu = gpu_index?.toString(),
  process,
}: Finding): string[] {
  return [
    rank !== undefined && `rank ${rank}`,
    gpu !== undefined && `GPU ${gpu_index ?? gpu.replace(/^GPU-/, "").slice(0, 8)}`,
    process &&
      [process.name, process.pid !== undefined && `pid ${process.pid}`].filter(Boolean).join(", "),
    host,
  ].filter((place) => typeof place === "string");
}

/** It keeps its name while a running job's findings change places. */
export const findingKey = (finding: Finding) =>
  [finding.cause, finding.rank, finding.gpu, finding.host, finding.process?.pid]
    .filter((part) => part !== undefined)
    .join(".");

const BUCKETS_OF_CAUSE = new Map([
  ["data_loading", ["data_loading_sync"]],
  ["checkpoint_interval", ["checkpoint_save", "wasted_progress"]],
  ...[
    "node_lost",
    "preempted",
    "time_limit",
    "rank_failed",
    "out_of_memory",
    "gpu_fault",
    "gpu_memory_exhausted",
  ].map((cause): [string, string[]] => [
    cause,
    ["wasted_progress", "infrastructure_recovery", "down"],
  ]),
  ...["straggler", "load_imbalance"].map((cause): [string, string[]] => [cause, ["mpi"]]),
  ...["cpu_contention", "cpu_throttled"].map((cause): [string, string[]] => [cause, ["cpu_wait"]]),
  ...["io_bound", "small_io"].map((cause): [string, string[]] => [cause, ["io", "idle_or_io"]]),
]);

/** The buckets in which a finding's time lies. */
export const bucketsOf = (finding?: Finding) => BUCKETS_OF_CAUSE.get(finding?.cause ?? "") ?? [];

export function trainingSlices({ goodput }: View): Slice[] {
  if (!goodput) return [];
  return slicesOf({ productive: goodput.productive_seconds, ...goodput.badput_seconds }).map(
    (slice) => {
      const phases = Object.keys(goodput.custom_seconds);
      return slice.key === "custom" && phases.length === 1
        ? { ...slice, name: inWords(String(phases[0]).toLowerCase()) }
        : slice;
    },
  );
}

export function restartTimes(view: View): number[] {
  const attempts = view.goodput?.attempts.length ? view.goodput.attempts : view.attempts;
  return attempts.slice(1).flatMap((attempt) => attempt.start_time ?? []);
}

/** All the time of which anything is drawn. */
export function wholeSpan({ timeline, traces }: View): Span | undefined {
  const curves = Object.values(traces);
  const slices = timeline?.seconds.productive?.length;
  if (timeline && slices)
    curves.push({
      x: [timeline.start_time, timeline.start_time + slices * timeline.period_seconds],
      y: [],
    });
  return extent(curves);
}

/** When a finding held. Nothing if that is nearly all the time, which shading would not show. */
export function spansOf(finding?: Finding, whole?: Span): Span[] {
  if (finding?.start_time === undefined || !whole) return [];
  const span = { from: finding.start_time, to: finding.end_time ?? whole.to };
  return span.to - span.from < 0.9 * (whole.to - whole.from) ? [span] : [];
}

export const rankName = ({ rank, last_rank }: Rank) =>
  last_rank === undefined ? `Rank ${rank}` : `Ranks ${rank} to ${last_rank}`;

export const holdsRank = (group: Rank, rank?: number) =>
  rank !== undefined && group.rank <= rank && rank <= (group.last_rank ?? group.rank);

export interface HeatRow {
  name: string;
  format: Format;
  values: (number | undefined)[];
  least: number;
  most: number;
  /** The value of the fullest colour. */
  top: number;
  median: number;
  colour: string;
}

/** Times share one scale, so that a negligible one stays pale. Each other figure has its own. */
export function heatRows(ranks: Rank[]): HeatRow[] {
  const row = (
    name: string,
    format: Format,
    value: (rank: Rank) => number | undefined,
  ): HeatRow => {
    const values = ranks.map(value);
    const known = values.filter((each) => each !== undefined).sort((a, b) => a - b);
    const most = Math.max(...known);
    return {
      name,
      format,
      values,
      least: Math.min(...known),
      most,
      top: most,
      median: known[(known.length - 1) >> 1] ?? NaN,
      colour: format === seconds ? COLOURS.blue : COLOURS.violet,
    };
  };
  const times = [
    ...["compute", "mpi", "io", "cpu_wait", "idle"].map((key) =>
      row(bucketName(key), seconds, (rank) => rank.time[key]),
    ),
    row("Step: compute", seconds, (rank) => rank.step_compute_seconds),
    row("Step: waiting", seconds, (rank) => rank.step_wait_seconds),
    row("Step: data", seconds, (rank) => rank.step_data_seconds),
  ];
  const top = Math.max(...times.map((each) => each.most));
  return [
    ...times.filter((each) => each.most > top / 200).map((each) => ({ ...each, top })),
    row("Peak memory", bytes, (rank) => rank.peak_rss_bytes),
    row("Written", bytes, (rank) => rank.written_bytes),
  ].filter((each) => each.most > 0);
}

/** Well above the median, by enough to matter. Among hundreds, a shade alone would hide it. */
export const standsOut = (row: HeatRow, value: number) =>
  value > 1.2 * row.median && value - row.median > row.top / 20;

export function leftOut(view: Pick<View, "left_out">, ...members: string[]): string | undefined {
  const amount = members.reduce((sum, member) => sum + (view.left_out[member] ?? 0), 0);
  return amount ? `${count(amount)} more are in the JSON` : undefined;
}
