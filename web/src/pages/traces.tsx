/** Any series of a job or a node. */
import { useState } from "preact/hooks";
import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { SeriesName } from "../data/shapes";
import { change } from "../data/state";
import { count } from "../lib/format";
import { href, toggled, type Route } from "../lib/route";
import { byInterest, groupBy, isUsers, labelText, nameOf } from "../lib/series";
import { matches } from "../lib/words";
import { Card, Choice, Empty, Heading, Search, Show } from "../parts/basics";
import { Icon } from "../parts/icons";
import { PeriodNote, WithPhases } from "../parts/phases";
import { timeAsked, TimeBar, Together, TraceCard, type Window } from "../parts/traces";

const LINES = 8;
const LISTED = 200;

function Picker({ series, chosen }: { series: SeriesName[]; chosen: string[] }) {
  const [search, setSearch] = useState("");
  const [unfolded, setUnfolded] = useState<string[]>([]);
  const found = [
    ...groupBy(
      series.map(({ name }) => name).filter((name) => matches(name, search)),
      nameOf,
    ),
  ].sort(([a], [b]) => byInterest(a, b));
  const box = (name: string, text: string) => (
    <label>
      <input
        type="checkbox"
        checked={chosen.includes(name)}
        onChange={() => change({ series: toggled(chosen, name), none: chosen.join() === name })}
      />
      <code>{text}</code>
    </label>
  );
  return (
    <Card title="Series" note={count(series.length)}>
      <Search label="Search series" value={search} onChange={setSearch} />
      <ul class="picker">
        {found.slice(0, LISTED).map(([family, members]) => {
          const open =
            unfolded.includes(family) !==
            members.some(
              (name) =>
                name !== family &&
                (search ||
                  chosen.includes(name) ||
                  (chosen.includes(family) && members.length <= LINES)),
            );
          return (
            <li key={family}>
              <div class="family">
                {box(family, family)}
                {members.length > 1 && (
                  <button
                    class="quiet"
                    aria-expanded={open}
                    aria-label={`The series of ${family}`}
                    onClick={() => setUnfolded(toggled(unfolded, family))}
                  >
                    {open ? "▾" : "▸"} {members.length}
                  </button>
                )}
              </div>
              {open && (
                <ul>
                  {members
                    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
                    .slice(0, 64)
                    .map(
                      (name) => name !== family && <li key={name}>{box(name, labelText(name))}</li>,
                    )}
                </ul>
              )}
            </li>
          );
        })}
      </ul>
      {found.length === 0 && <p class="note">No series matches.</p>}
      {found.length > LISTED && (
        <p class="note">Search to see the other {count(found.length - LISTED)}.</p>
      )}
    </Card>
  );
}

function Trace({
  name,
  series,
  chosen,
  window,
  query,
}: {
  name: string;
  series: SeriesName[];
  chosen: string[];
  window: Window;
  query: URLSearchParams;
}) {
  const members = series.filter((each) => each.name === name || nameOf(each.name) === name);
  const isCounter = members[0]?.kind === "counter";
  const periods = query.getAll("period");
  const canAsk = window.source.kind === "job" && members.length > 0;
  const asks = canAsk && periods.includes(name);
  const period = useLoad(asks ? api.period(window.source.name, name) : undefined, {
    everyMs: window.live ? 10_000 : 0,
  });
  const totals = query.getAll("total");
  const rate = isCounter && !totals.includes(name);
  const apart =
    members.length > 1 && members.length <= LINES && members.every((each) => each.name !== name);
  const summed = members.reduce((sum, each) => sum + 1 + (each.more ?? 0), 0);
  const lines = apart
    ? members.map((each): [string, string] => [each.name, labelText(each.name)])
    : [
        [name, members.length > 1 ? `Sum of ${count(summed)}` : rate ? "Per second" : "Value"] as [
          string,
          string,
        ],
      ];
  const remove = (
    <button
      class="quiet"
      aria-label={`Remove ${name}`}
      onClick={() => change({ series: toggled(chosen, name), none: chosen.length === 1 })}
    >
      <Icon name="cross" />
    </button>
  );
  if (members.length === 0)
    return (
      <Card title={name} tools={remove}>
        <p class="note">This series has no trace here.</p>
      </Card>
    );
  const tools = (
    <>
      {canAsk && (
        <button aria-pressed={asks} onClick={() => change({ period: toggled(periods, name) })}>
          Find period
        </button>
      )}
      {isCounter && (
        <Choice
          label={`How to show ${name}`}
          value={rate ? "rate" : "value"}
          choices={[
            ["rate", "Rate"],
            ["value", "Value"],
          ]}
          onChange={(value) =>
            (value === "rate") !== rate && change({ total: toggled(totals, name) })
          }
        />
      )}
      {remove}
    </>
  );
  return (
    <WithPhases period={period.data}>
      <TraceCard key={rate} window={window} panel={{ title: name, lines, rate }} tools={tools}>
        {asks && <Show of={period}>{(found) => <PeriodNote period={found} />}</Show>}
      </TraceCard>
    </WithPhases>
  );
}

const FIRST = [
  "jobmeter_cpu_seconds_total",
  "jobmeter_rss_bytes",
  "jobmeter_node_load1",
  "jobmeter_node_memory_available_bytes",
];

function Explorer({ source, query }: { source: api.Source; query: URLSearchParams }) {
  const running = useLoad(
    source.kind === "job" ? api.jobs({ state: "running", q: source.name }) : undefined,
  );
  const live =
    source.kind !== "job" || running.data?.jobs.some((job) => job.id === source.name) === true;
  const listed = useLoad(api.series(source), { everyMs: live ? 5000 : 60_000 });
  const { zoom, last: asked } = timeAsked(0);
  const last = live ? asked : 0;
  return (
    <Show of={listed}>
      {({ series }) => {
        if (series.length === 0)
          return (
            <div class="card">
              <Empty icon="traces" title="Nothing is traced here yet">
                Series are sampled each second, from the moment a job runs or pushes.
              </Empty>
            </div>
          );
        const names = new Set(series.map(({ name }) => nameOf(name)));
        const first = [
          ...[...names].filter(isUsers).slice(0, 1),
          ...FIRST.filter((name) => names.has(name)),
        ].slice(0, 3);
        const chosen = query.has("series") || query.has("none") ? query.getAll("series") : first;
        return (
          <div class="split">
            <Picker series={series} chosen={chosen} />
            <div class="column">
              <TimeBar zoom={zoom} last={live ? last : undefined} />
              <Together zoom={zoom} last={last}>
                {chosen.map((name) => (
                  <Trace
                    key={name}
                    {...{ name, series, chosen, query }}
                    window={{ source, live, zoom, last }}
                  />
                ))}
              </Together>
              {chosen.length === 0 && (
                <div class="card">
                  <Empty icon="traces" title="Choose a series">
                    Each gets a chart, and all share one cursor and one zoom.
                  </Empty>
                </div>
              )}
            </div>
          </div>
        );
      }}
    </Show>
  );
}

function sourceIn(query: URLSearchParams, ownNode?: string): api.Source | undefined {
  const [job, node] = [query.get("job"), query.get("node") ?? ownNode];
  if (job !== null) return { kind: "job", name: job };
  if (query.has("main")) return { kind: "main", name: "1" };
  return node === undefined ? undefined : { kind: "node", name: node };
}

export function Traces({ query }: Route) {
  const nodes = useLoad(api.nodes({ limit: 200 }), { everyMs: 30_000 });
  const jobs = useLoad(api.jobs({ limit: 50 }), { everyMs: 10_000 });
  const source = sourceIn(query, nodes.data?.nodes[0]?.name);
  const options = (kind: api.Source["kind"], names: string[] = []) =>
    [...new Set([...(source?.kind === kind ? [source.name] : []), ...names])].map((name) => (
      <option key={name} value={`${kind}=${name}`}>
        {name}
      </option>
    ));
  const choose = (value: string) => {
    const [kind = "", ...name] = value.split("=");
    location.hash = href(["traces"], { [kind]: name.join("=") });
  };
  return (
    <>
      <Heading title="Traces">
        {source && source.kind !== "main" && (
          <a class="button" href={href([`${source.kind}s`, source.name])}>
            Open the {source.kind}
          </a>
        )}
        <select
          class="source"
          aria-label="Whose traces"
          value={source && `${source.kind}=${source.name}`}
          onChange={(event) => choose(event.currentTarget.value)}
        >
          <optgroup label="Jobs">
            <option value="main=1">The sum of all jobs</option>
            {options(
              "job",
              jobs.data?.jobs.map((job) => job.id),
            )}
          </optgroup>
          <optgroup label="Nodes">
            {options(
              "node",
              nodes.data?.nodes.map((node) => node.name),
            )}
          </optgroup>
        </select>
      </Heading>
      {source ? (
        <Explorer key={source.kind + source.name} source={source} query={query} />
      ) : (
        <Show of={nodes}>{() => null}</Show>
      )}
    </>
  );
}
