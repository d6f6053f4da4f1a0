/** Everything of a job that lies on its time axis, and its step times. */
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import * as api from "../../data/api";
import { useLoad } from "../../data/load";
import type { Finding, View } from "../../data/shapes";
import { change, route } from "../../data/state";
import { activityTimeline } from "../../lib/activity";
import { count, percent, seconds } from "../../lib/format";
import { bucketsOf, restartTimes, spansOf, titleOf, wholeSpan } from "../../lib/job";
import { spanIn, spanQuery, type Span } from "../../lib/route";
import { isUsers, nameOf } from "../../lib/series";
import { bucketColour } from "../../lib/words";
import { Card } from "../../parts/basics";
import { Chart } from "../../parts/chart";
import { PeriodNote, WithPhases } from "../../parts/phases";
import { AxisContext, type Axis } from "../../parts/plot";
import { timeAsked, TimeBar, TraceCard, zoomTo, type Panel, type Window } from "../../parts/traces";
import { TimelineChart } from "./timeline";

const USUAL: Panel[] = [
  {
    title: "Activity",
    note: "threads at a time",
    lines: [
      ["jobmeter_cpu_seconds_total", "On a CPU", bucketColour("compute")],
      ["jobmeter_mpi_seconds_total", "In MPI", bucketColour("mpi")],
      ["jobmeter_cpu_wait_seconds_total", "Waiting for a CPU", bucketColour("cpu_wait")],
    ],
    rate: true,
    format: count,
  },
  { title: "Memory", lines: [["jobmeter_rss_bytes", "Resident"]], rate: false },
  {
    title: "Files",
    lines: [
      ["jobmeter_read_bytes_total", "Read"],
      ["jobmeter_written_bytes_total", "Written"],
    ],
    rate: true,
  },
  {
    title: "GPU use",
    note: "summed over GPUs",
    lines: [["jobmeter_job_gpu_utilization_ratio", "In use"]],
    rate: false,
  },
  { title: "GPU memory", lines: [["jobmeter_job_gpu_memory_bytes", "Held"]], rate: false },
];

const OWN_CHARTS = 4;

/** Nothing if there is no trace to draw. */
export function panelOf(view: View, series: string): Panel | undefined {
  const kind = view.series.find(({ name }) => name === series || nameOf(name) === series)?.kind;
  if (!Object.hasOwn(view.traces, series) && (api.saved || !kind)) return undefined;
  const rate = kind ? kind === "counter" : nameOf(series).endsWith("_total");
  return { title: series, lines: [[series, rate ? "Per second" : "Value"]], rate };
}

/** The job's window on its traces, and the axis that its charts share. */
export function jobAxis(
  view: View,
  chosen?: Finding,
): { window: Window; axis: Axis; whole?: Span } {
  const whole = wholeSpan(view);
  const { zoom } = timeAsked(0);
  return {
    whole,
    window: {
      source: { kind: "job", name: view.job.id },
      live: view.job.state === "running",
      version: view.job.end_time,
      zoom,
      held: view.traces,
    },
    axis: {
      span: zoom ?? whole,
      zoom: (span) => zoomTo(span, whole),
      marks: restartTimes(view).map((x, place) => ({ x, name: `Restart ${place + 1}` })),
      shades: spansOf(chosen, whole),
    },
  };
}

function StepTimes({ view }: { view: View }) {
  const span = spanIn(route.value.query, "step-");
  const setSpan = (steps?: Span) => change(spanQuery(steps, "step-"));
  const curve = view.step_times;
  if (!curve) return null;
  const ideal = view.goodput?.ideal_step_seconds;
  const marks = (view.goodput?.attempts ?? [])
    .slice(1)
    .flatMap(({ first_step: x }, place) =>
      x === undefined ? [] : [{ x, name: `Restart ${place + 1}` }],
    );
  const format = (step: number | null | undefined) =>
    typeof step === "number" && Math.abs(step - Math.round(step)) < 1e-9 ? count(step) : "";
  return (
    <Card
      title="Step times"
      note={ideal !== undefined && `by step; ideally ${seconds(ideal)}`}
      tools={span && <button onClick={() => setSpan(undefined)}>All steps</button>}
    >
      <AxisContext.Provider
        value={{
          span,
          zoom: setSpan,
          marks,
          format,
          reading: (step) => `step ${count(Math.round(step))}`,
        }}
      >
        <Chart label="Step times" format={seconds} lines={[{ name: "Step time", curve }]} />
      </AxisContext.Provider>
    </Card>
  );
}

/** Shown only if the job's I/O is periodic. */
function Phases({ view, window }: { view: View; window: Window }) {
  const asks = !api.saved && "jobmeter_written_bytes_total" in view.traces;
  const period =
    useLoad(asks ? api.period(view.job.id) : undefined, { everyMs: window.live ? 10_000 : 0 })
      .data ?? view.period;
  const panel = period?.periodic && period.metric && panelOf(view, period.metric);
  if (!panel) return null;
  return (
    <WithPhases period={period}>
      <TraceCard window={window} panel={{ ...panel, title: "I/O phases", note: panel.title }}>
        <PeriodNote period={period} />
      </TraceCard>
    </WithPhases>
  );
}

export function Charts(props: {
  view: View;
  chosen?: Finding;
  breakdowns: ComponentChildren;
  children: ComponentChildren;
}) {
  const { view, chosen } = props;
  const { window, axis, whole } = jobAxis(view, chosen);
  const evidence = (chosen?.series ?? []).flatMap((series) => panelOf(view, series) ?? []);
  // A job that ended before its first sample has one rate, and no memory to speak of.
  const unsampled = !window.live && view.traces.jobmeter_cpu_seconds_total?.x.length === 1;
  const usual = (unsampled ? [] : USUAL)
    .map((panel) => ({
      ...panel,
      lines: panel.lines.filter(([series]) => series in view.traces),
    }))
    .filter((panel) => panel.lines.length);
  const own = view.series.filter(
    ({ name }) => isUsers(name) && !/_(count|sum)$/.test(nameOf(name)),
  );
  const ownPanels = own.flatMap(({ name }) => panelOf(view, name) ?? []).slice(0, OWN_CHARTS);
  const card = (panel: Panel) => <TraceCard key={panel.title} window={window} panel={panel} />;
  const buckets = bucketsOf(chosen);
  const timeline = useMemo(() => view.timeline ?? activityTimeline(view), [view]);
  return (
    <AxisContext.Provider value={axis}>
      {window.zoom && <TimeBar zoom={window.zoom} whole={whole} />}
      {chosen && evidence.length > 0 && (
        <div class="grid evidence">
          {evidence.map((panel) => (
            <TraceCard
              key={panel.title}
              window={window}
              panel={{ ...panel, note: `Evidence: ${titleOf(chosen)}` }}
              marked
            />
          ))}
        </div>
      )}
      {timeline && (
        <Card
          title="Timeline"
          note={!view.timeline && "mean rank, estimated from the traces"}
          marked={buckets.some((bucket) => timeline.seconds[bucket])}
        >
          <TimelineChart timeline={timeline} marked={buckets} />
        </Card>
      )}
      <div class="grid">
        {view.rolling_goodput.length > 0 && (
          <Card title="Goodput" note="over rolling windows">
            <Chart
              label="Goodput"
              format={percent}
              top={100}
              lines={view.rolling_goodput.map(({ window_seconds, curve }) => ({
                name: `Last ${seconds(window_seconds)}`,
                curve,
              }))}
            />
          </Card>
        )}
        <StepTimes view={view} />
        {props.breakdowns}
        {!view.timeline && usual.slice(0, 1).map(card)}
      </div>
      {props.children}
      <Phases view={view} window={window} />
      <div class="grid">{[...ownPanels, ...usual.slice(view.timeline ? 0 : 1)].map(card)}</div>
    </AxisContext.Provider>
  );
}
