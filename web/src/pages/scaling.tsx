/** How a command's runs scale: what was measured, the fit with its interval, and the advice. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Advice, Model } from "../data/shapes";
import { change } from "../data/state";
import { count, formatOf, joules, percent, plural, ratio, seconds } from "../lib/format";
import { measuredAlong, pointText, ticksOf, whereOf } from "../lib/scaling";
import { COLOURS, inWords } from "../lib/words";
import { Card, Choice, Empty, Meter, Select, sentence, Show } from "../parts/basics";
import { Chart } from "../parts/chart";
import { AxisContext } from "../parts/plot";
import { figures, Table } from "../parts/table";

const METRICS = ["wall_seconds", "cpu_seconds", "compute_seconds", "peak_rss_bytes"];

function Fit({ model }: { model: Model }) {
  if (!model.curve) return null;
  const { parameter, at, points: fit } = model.curve;
  const measured = measuredAlong(model.points, parameter, at);
  const others = pointText(at, parameter);
  const axis = {
    format: count,
    name: parameter,
    ...ticksOf([...measured.x, ...fit.x]),
    reading: (x: number) => `${parameter} ${count(x)}`,
  };
  return (
    <>
      <AxisContext.Provider value={axis}>
        <Chart
          label={`${inWords(model.metric)} by ${parameter}`}
          height={250}
          format={formatOf(model.metric)}
          lines={[
            { name: "Fit, with its 90% interval", curve: fit },
            { name: "Measured", curve: measured, dots: true, colour: COLOURS.red },
          ]}
        />
      </AxisContext.Provider>
      <p>
        <code>{model.formula}</code>{" "}
        <span class="note">
          {[
            model.smape !== undefined && `misses by ${percent(model.smape)} on average`,
            others && `drawn at ${others}`,
          ]
            .filter(Boolean)
            .join("; ")}
        </span>
      </p>
    </>
  );
}

function Sizes({ advice }: { advice: Advice }) {
  const { sizes: rows, fastest, largest_efficient: efficient, bottleneck } = advice;
  if (rows.length === 0) return null;
  const verdict = (ranks: number) =>
    [ranks === fastest?.ranks && "fastest", ranks === efficient?.ranks && "largest efficient"]
      .filter(Boolean)
      .join(", ");
  return (
    <Card title="How many ranks to ask for" note={pointText(advice.at)}>
      <Table
        label="Sizes"
        rows={rows}
        columns={[
          {
            name: "Ranks",
            cell: (row) => (
              <>
                <b>{count(row.ranks)}</b>{" "}
                {verdict(row.ranks) && <span class="place">{verdict(row.ranks)}</span>}
              </>
            ),
          },
          ...figures(rows, "Predicted", (row) => row.seconds, seconds),
          {
            name: "90% interval",
            class: "figure minor note",
            cell: (row) => `${seconds(row.low)} to ${seconds(row.high)}`,
          },
          ...figures(rows, "Measured", (row) => row.measured_seconds, seconds),
          { name: "Efficiency", class: "figure", cell: (row) => <Meter fill={row.efficiency} /> },
          ...figures(rows, "Core-hours", (row) => row.core_hours, count),
          ...figures(rows, "Energy", (row) => row.energy_joules, joules),
        ]}
      />
      {bottleneck && (
        <p>
          <code>{bottleneck.function}</code> will stop the scaling: it takes{" "}
          {ratio(bottleneck.share)} of the time at {count(bottleneck.ranks)} ranks.
        </p>
      )}
    </Card>
  );
}

/** Of the runs that are like `job`. */
export function Scaling({ job, query }: { job: string; query: URLSearchParams }) {
  const [metric = "wall_seconds", curve] = ["metric", "by"].map(
    (key) => query.get(key) ?? undefined,
  );
  const run = useLoad(api.view(job), { everyMs: 0, keep: true });
  const where = whereOf(run.data?.params ?? {});
  const fitted = useLoad(
    (run.data ?? run.error) ? api.model({ job, where, metric, curve }) : undefined,
    { everyMs: 0, keep: true },
  );
  const { parameters = [], runs, models: [model] = [] } = fitted.data ?? {};
  const advice = useLoad(
    model && parameters.includes("ranks") ? api.advice({ job, where }) : undefined,
    {
      everyMs: 0,
    },
  );
  const tools = (
    <>
      {parameters.length > 1 && (
        <Choice
          label="Plot along"
          value={model?.curve?.parameter ?? ""}
          choices={parameters.map((name) => [name, name])}
          onChange={(by) => change({ by })}
        />
      )}
      <Select
        label="Metric"
        value={metric}
        choices={METRICS}
        onChange={(value) => change({ metric: value })}
      />
    </>
  );
  return (
    <>
      <Card
        title="Scaling"
        note={
          runs !== undefined &&
          `from ${plural(runs, "run")}, at any rank count${where && `, with ${where}`}`
        }
        tools={tools}
      >
        <Show of={fitted}>
          {({ why, notes, next_runs: next }) => (
            <>
              {model ? (
                <Fit model={model} />
              ) : (
                <Empty icon="traces" title="Too few runs for a model">
                  {why && `${sentence(why)}. `}Run it at other rank counts, or vary a{" "}
                  <code>run --param</code>.
                </Empty>
              )}
              {next.length > 0 && (
                <p class="note">
                  Runs to make next: {next.map((point) => pointText(point)).join("; ")}
                </p>
              )}
              {notes.map((note) => (
                <p key={note} class="note">
                  {note}
                </p>
              ))}
            </>
          )}
        </Show>
      </Card>
      {(advice.data ?? advice.error) && (
        <Show of={advice}>{(data) => <Sizes advice={data} />}</Show>
      )}
    </>
  );
}
