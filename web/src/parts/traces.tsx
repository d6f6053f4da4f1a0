/** Charts of traced series, and the control of their time axis. */
import { createContext, type ComponentChildren } from "preact";
import { useContext, useLayoutEffect, useMemo, useState } from "preact/hooks";
import * as api from "../data/api";
import { all, useLoad } from "../data/load";
import { change, route } from "../data/state";
import { extent, latest, shifted, zoomed, type Curve } from "../lib/curves";
import { clock, day, formatOf, moment, type Format } from "../lib/format";
import { numberIn, spanIn, spanQuery, type Span } from "../lib/route";
import { Card, Choice, Show } from "./basics";
import { Chart } from "./chart";
import { AxisContext } from "./plot";

/** Where traces come from, and which part of them is wanted. */
export interface Window {
  source: api.Source;
  live: boolean;
  /** Changes when a source that is not live has more to show. */
  version?: number;
  zoom?: Span;
  last?: number;
  /** Whole curves that are here already, counters as rates. */
  held?: Record<string, Curve>;
}

export type PanelLine = [series: string, name: string, colour?: string];

export interface Panel {
  title: string;
  lines: PanelLine[];
  rate: boolean;
  format?: Format;
  top?: number;
  note?: string;
}

function useCurves({ source, live, zoom, last, held, version }: Window, panel: Panel) {
  const whole = panel.lines.flatMap(([series]) =>
    held && Object.hasOwn(held, series) ? (held[series] ?? []) : [],
  );
  const fallback = whole.length === panel.lines.length ? whole : undefined;
  const request = all(
    panel.lines.map(([metric]) =>
      api.trace(source, { metric, rate: panel.rate, ...spanQuery(zoom) }, zoom ? undefined : last),
    ),
  );
  const needed = !api.saved && (zoom ?? !fallback);
  const loaded = useLoad(
    needed ? { ...request, key: `${request.key}${version ?? ""}` } : undefined,
    { everyMs: live ? 2000 : 0, keep: true },
  );
  return { ...loaded, data: loaded.data ?? fallback };
}

/** How a chart tells its group what time it has data for. */
const Covers = createContext<(title: string, span?: Span) => void>(() => undefined);

export function TraceCard(props: {
  window: Window;
  panel: Panel;
  marked?: boolean;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}) {
  const { panel, window } = props;
  const curves = useCurves(window, panel);
  const covers = useContext(Covers);
  useLayoutEffect(() => {
    covers(panel.title, extent(curves.data ?? []));
    return () => covers(panel.title);
  }, [curves.data?.[0]]);
  const format = panel.format ?? formatOf(panel.lines[0]?.[0] ?? "", panel.rate);
  const linesOf = (data: Curve[]) =>
    panel.lines.flatMap(([, name, colour], place) =>
      data[place] ? [{ curve: data[place], name, colour, stepped: panel.rate }] : [],
    );
  return (
    <Card title={panel.title} note={panel.note} marked={props.marked} tools={props.tools}>
      <Show of={curves}>
        {(data) => (
          <Chart label={panel.title} format={format} top={panel.top} lines={linesOf(data)} />
        )}
      </Show>
      {props.children}
    </Card>
  );
}

/** Gives the charts inside one time axis: the zoom, the last so many seconds, or all they have. */
export function Together({
  zoom,
  last,
  children,
}: {
  zoom?: Span;
  last: number;
  children: ComponentChildren;
}) {
  const [spans, setSpans] = useState(new Map<string, Span | undefined>());
  const covers = useMemo(
    () => (title: string, span?: Span) => setSpans((old) => new Map(old).set(title, span)),
    [],
  );
  const held = extent(
    [...spans.values()].map((span) => ({ x: span ? [span.from, span.to] : [], y: [] })),
  );
  const span = useMemo(
    () => zoom ?? (last ? latest(held, last, Date.now()) : held),
    [zoom?.from, zoom?.to, last, spans],
  );
  return (
    <Covers.Provider value={covers}>
      <AxisContext.Provider value={{ span, zoom: zoomTo }}>{children}</AxisContext.Provider>
    </Covers.Provider>
  );
}

const SHORTEST_SECONDS = 0.01;

/** Puts the span into the URL. Zooming out past the whole goes back to it. */
export function zoomTo(span?: Span, whole?: Span): void {
  if (span && span.to - span.from < SHORTEST_SECONDS) return;
  const all = span && whole && span.from <= whole.from && span.to >= whole.to;
  change(spanQuery(all ? undefined : span));
}

/** The time that the URL asks for; `last` is 0 for all of it. */
export function timeAsked(defaultLast: number): { zoom?: Span; last: number } {
  return {
    zoom: spanIn(route.value.query),
    last: numberIn(route.value.query, "last") ?? defaultLast,
  };
}

const WINDOWS: [string, string][] = [
  ["300", "5 min"],
  ["3600", "1 h"],
  ["86400", "1 day"],
  ["604800", "7 days"],
  ["0", "All"],
];

export function TimeBar({ zoom, last, whole }: { zoom?: Span; last?: number; whole?: Span }) {
  return (
    <div class="row toolbar">
      {last !== undefined && (
        <Choice
          label="Time shown"
          value={zoom ? "" : String(last)}
          choices={WINDOWS}
          onChange={(value) => change({ last: value, ...spanQuery(undefined) })}
        />
      )}
      {zoom ? (
        <>
          <button aria-label="Earlier" onClick={() => zoomTo(shifted(zoom, -0.5))}>
            ‹
          </button>
          <span>
            {moment(zoom.from)} to {(day(zoom.from) === day(zoom.to) ? clock : moment)(zoom.to)}
          </span>
          <button aria-label="Later" onClick={() => zoomTo(shifted(zoom, 0.5))}>
            ›
          </button>
          <button onClick={() => zoomTo(zoomed(zoom, 2), whole)}>Zoom out</button>
          <button onClick={() => zoomTo()}>Reset zoom</button>
        </>
      ) : (
        <span class="note hint">Drag across a chart to zoom.</span>
      )}
    </div>
  );
}
