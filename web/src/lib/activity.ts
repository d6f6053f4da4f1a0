/** The timeline of a job that logs no steps, from the traces of its ranks' summed time. */
import type { Timeline, View } from "../data/shapes";
import { pointAt, withLeadIn, type Curve } from "./curves";
import { wholeSpan } from "./job";

const SLICES = 400;

function reader(curve: Curve | undefined, ranks: number): (x: number) => number | undefined {
  const whole = curve && withLeadIn(curve);
  return (x) => {
    const rate = whole?.y[pointAt(whole, x, true) ?? -1];
    return typeof rate === "number" ? rate / ranks : undefined;
  };
}

/** MPI libraries spin while they wait, so MPI's share comes first out of the time on or for a CPU. */
function split(cpu: number, wait: number, inMpi: number) {
  const mpi = Math.min(1, inMpi);
  const busy = Math.max(0, Math.min(1, cpu + wait) - mpi);
  const compute = busy && (busy * cpu) / (cpu + wait);
  return [compute, mpi, busy - compute, 1 - mpi - busy];
}

export function activityTimeline(view: View): Timeline | undefined {
  const { traces, time } = view;
  const span = wholeSpan(view);
  if (!span || (traces.jobmeter_cpu_seconds_total?.x.length ?? 0) < 2) return undefined;
  const ranks =
    view.ranks.reduce((sum, { rank, last_rank = rank }) => sum + last_rank - rank + 1, 0) || 1;
  const cpu = reader(traces.jobmeter_cpu_seconds_total, ranks);
  const wait = reader(traces.jobmeter_cpu_wait_seconds_total, ranks);
  const mpi = reader(traces.jobmeter_mpi_seconds_total, ranks);
  const period = (span.to - span.from) / SLICES;
  const shares = Array.from({ length: SLICES }, (_, place) => {
    const x = span.from + (place + 0.5) * period;
    const running = cpu(x);
    return running === undefined ? [] : split(running, wait(x) ?? 0, mpi(x) ?? 0);
  });
  // No trace tells a wait for storage from sleep.
  const rest = (time.io ?? 0) > (span.to - span.from) / 100 ? "idle_or_io" : "idle";
  return {
    start_time: span.from,
    period_seconds: period,
    seconds: Object.fromEntries(
      ["compute", "mpi", "cpu_wait", rest].map((key, part) => [
        key,
        shares.map((slice) => (slice[part] ?? 0) * period),
      ]),
    ),
  };
}
