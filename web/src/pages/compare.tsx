/** Two runs side by side. */
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Of } from "../data/shape";
import type { Change, comparison, Job } from "../data/shapes";
import { change } from "../data/state";
import {
  count,
  formatOf,
  moment,
  plural,
  ratio,
  seconds,
  signed,
  type Format,
} from "../lib/format";
import { leftOut } from "../lib/job";
import { href, type Route } from "../lib/route";
import { byInterest } from "../lib/series";
import { bucketName, inWords, slicesOf, type Slice } from "../lib/words";
import { Badge, Card, Command, Empty, Heading, JobLink, RawLink, Show } from "../parts/basics";
import { Stack, Swatch, total } from "../parts/breakdown";
import { Table } from "../parts/table";

type Comparison = Of<typeof comparison>;
const asIs = (name: string) => name;

type Section = Exclude<keyof Comparison, "jobs" | "left_out">;

const SECTIONS: [Section, string, (name: string) => string, Format?][] = [
  ["goodput", "Goodput", inWords],
  ["training_time", "Training time", bucketName, seconds],
  ["time", "Time of the mean rank", bucketName, seconds],
  ["resources", "Resources", inWords],
  ["mpi", "MPI calls", asIs, seconds],
  ["params", "Parameters", asIs],
  ["counters", "Counters", asIs],
  ["gauges", "Gauges", asIs],
  ["histograms", "Histograms' means", asIs],
];

function relative(times?: number): string {
  if (times === undefined || times === 1) return "";
  return times >= 2 ? `×${count(Number(times.toPrecision(3)))}` : signed(ratio, times - 1);
}

function Changes({
  title,
  note,
  rows,
  nameOf,
  format,
}: {
  title: string;
  note?: string;
  rows: Change[];
  nameOf: (name: string) => string;
  format?: Format;
}) {
  const show = (row: Change, value?: string | number) =>
    typeof value === "string" ? value : (format ?? formatOf(row.name))(value);
  return (
    <Card title={title} note={note}>
      <Table
        label={title}
        rows={rows}
        limit={8}
        columns={[
          {
            name: "Name",
            class: "wide",
            cell: (row) => (nameOf === asIs ? <Command text={row.name} /> : nameOf(row.name)),
          },
          { name: "A", class: "figure", cell: (row) => show(row, row.a) },
          { name: "B", class: "figure", cell: (row) => show(row, row.b) },
          {
            name: "B − A",
            class: "figure minor",
            value: (row) => row.change,
            cell: (row) => signed(format ?? formatOf(row.name), row.change),
          },
          {
            name: "Change",
            class: "figure",
            value: (row) => row.ratio,
            cell: (row) => <b>{relative(row.ratio)}</b>,
          },
        ]}
      />
    </Card>
  );
}

function Side({
  letter,
  job,
  slices,
  whole,
}: {
  letter: string;
  job: Job;
  slices: Slice[];
  whole: number;
}) {
  return (
    <div class="side-by-side">
      <div class="row">
        <span class="place">{letter}</span>
        <JobLink id={job.id} />
        <Badge state={job.state} />
        <b>{seconds(job.wall_seconds)}</b>
        <span class="note">
          {[job.size && plural(job.size, "rank"), moment(job.start_time)]
            .filter(Boolean)
            .join(", ")}
        </span>
      </div>
      <span class="note">
        <Command text={job.command} />
      </span>
      <Stack slices={slices} whole={whole} />
    </div>
  );
}

function Body({ both }: { both: Comparison }) {
  const has = (key: "a" | "b") => both.training_time.some((row) => row[key]);
  const rows = has("a") && has("b") ? both.training_time : both.time;
  const [a, b] = (["a", "b"] as const).map((key) =>
    slicesOf(Object.fromEntries(rows.map((row) => [row.name, Number(row[key])]))),
  ) as [Slice[], Slice[]];
  const whole = Math.max(total(a), total(b));
  const keys = new Map(
    [...a, ...b].filter((slice) => slice.seconds > whole / 1000).map((slice) => [slice.key, slice]),
  );
  const inOrder = (slices: Slice[]) =>
    [...keys.keys()].flatMap((key) => slices.filter((slice) => slice.key === key));
  return (
    <>
      <Card title="Where the time went">
        {both.jobs.map((job, place) => (
          <Side
            key={place}
            letter={place ? "B" : "A"}
            job={job}
            slices={inOrder(place ? b : a)}
            whole={whole}
          />
        ))}
        <div class="legend apart">
          {[...keys.values()].map((slice) => (
            <span key={slice.key} class="entry">
              <Swatch colour={slice.colour} />
              {slice.name}
            </span>
          ))}
        </div>
      </Card>
      <div class="grid">
        {SECTIONS.map(([key, title, nameOf, format]) => {
          const shown = both[key]
            .filter((row) => Boolean(row.a) || Boolean(row.b))
            .sort((x, y) => byInterest(x.name, y.name));
          return (
            shown.length > 0 && (
              <Changes
                key={key}
                rows={shown}
                note={leftOut(both, key)}
                {...{ title, nameOf, format }}
              />
            )
          );
        })}
      </div>
    </>
  );
}

export function Compare({ query }: Route) {
  const [a = "", b = ""] = ["a", "b"].map((key) => query.get(key) ?? undefined);
  const both = useLoad(a && b ? api.compare(a, b) : undefined, { everyMs: 10_000 });
  const recent = useLoad(api.jobs({ limit: 100 }), { everyMs: 0 });
  const field = (key: string, value: string) => (
    <label class="row">
      {key.toUpperCase()}
      <input
        class="id"
        list="recent"
        placeholder="A job's id"
        key={value}
        defaultValue={value}
        onChange={(event) => change({ [key]: event.currentTarget.value.trim() })}
      />
    </label>
  );
  return (
    <>
      <Heading title="Compare two runs" up={["Profiles", href(["profiles"])]}>
        {field("a", a)}
        {field("b", b)}
        <button disabled={!a || !b} onClick={() => change({ a: b, b: a })}>
          Swap
        </button>
        {both.data && <RawLink path={api.pathOf(["compare"], { a, b })}>JSON</RawLink>}
        <datalist id="recent">
          {recent.data?.jobs.map((job) => (
            <option key={job.id} value={job.id} />
          ))}
        </datalist>
      </Heading>
      {a && b ? (
        <Show of={both}>{(data) => <Body both={data} />}</Show>
      ) : (
        <div class="card">
          <Empty icon="profiles" title="Choose two runs">
            Give their ids above, or tick them among the{" "}
            <a href={href(["profiles"])}>runs of a command</a>.
          </Empty>
        </div>
      )}
    </>
  );
}
