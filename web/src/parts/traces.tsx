/** Charts of traced series, and the control of their time axis. */
import type { ComponentChildren } from "preact";
import { useContext, useMemo } from "preact/hooks";
import * as api from "../data/api";
import { all, useLoad } from "../data/load";
import { change, route } from "../data/state";
import { latest, shifted, zoomed, type Curve } from "../lib/curves";
import { clock, day, formatOf, moment, type Format } from "../lib/format";
import { numberIn, spanIn, spanQuery, type Span } from "../lib/route";
import { Card, Choice, Show } from "./basics";
import { Chart } from "./chart";
import { AxisContext, type Axis } from "./plot";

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

export function TraceCard(props: {
  window: Window;
  panel: Panel;
  marked?: boolean;
  tools?: ComponentChildren;
  children?: ComponentChildren;
}) {
  const { panel, window } = props;
  const curves = useCurves(window, panel);
  const axis = useContext(AxisContext);
  const span = useMemo(
    () =>
      window.last && !window.zoom ? latest(curves.data ?? [], window.last, Date.now()) : axis.span,
    [axis.span, curves.data, window.last],
  );
  const format = panel.format ?? formatOf(panel.lines[0]?.[0] ?? "", panel.rate);
  return (
    <Card title={panel.title} note={panel.note} marked={props.marked} tools={props.tools}>
      <AxisContext.Provider value={{ ...axis, span }}>
        <Show of={curves}>
          {(data) => (
            <Chart
              label={panel.title}
              format={format}
              top={panel.top}
              lines={data.slice(0, panel.lines.length).map((curve, place) => ({
                curve,
                name: panel.lines[place]?.[1] ?? "",
                colour: panel.lines[place]?.[2],
              }))}
            />
          )}
        </Show>
      </AxisContext.Provider>
      {props.children}
    </Card>
  );
}

const SHORTEST_SECONDS = 0.01;

/** Puts the span into the URL. Zooming out past the whole goes back to it. */
export function zoomTo(span?: Span, whole?: Span): void {
  if (span && span.to - span.from < SHORTEST_SECONDS) return;
  const all = span && whole && span.from <= whole.from && span.to >= whole.to;
  change(spanQuery(all ? undefined : span));
}

/** The time axis that the URL asks for; `last` is 0 for all time. */
export function timeAxis(
  defaultLast: number,
  whole?: Span,
): { axis: Axis; zoom?: Span; last: number } {
  const zoom = spanIn(route.value.query);
  return {
    zoom,
    last: numberIn(route.value.query, "last") ?? defaultLast,
    axis: { span: zoom ?? whole, zoom: (span) => zoomTo(span, whole) },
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
