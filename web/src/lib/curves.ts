import type { Span } from "./route";

/** Null is a gap. `low` and `high` are the extremes of what each point stands for. */
export interface Curve {
  x: number[];
  y: (number | null)[];
  low?: (number | null)[];
  high?: (number | null)[];
}

/** Undefined is where only another curve has a point: a line goes straight through it. */
export type Column = (number | null | undefined)[];

/** Puts curves on one axis: the x values, then y, low and high of each curve. */
export function align(curves: Curve[]): [number[], ...Column[]] {
  const xs = [...new Set(curves.flatMap((curve) => curve.x))].sort((a, b) => a - b);
  const columns = curves.flatMap((curve) => {
    const places = new Map(curve.x.map((x, place) => [x, place]));
    return [curve.y, curve.low ?? curve.y, curve.high ?? curve.y].map((values) =>
      xs.map((x) => values[places.get(x) ?? -1]),
    );
  });
  return [xs, ...columns];
}

/** The place of the last value that is at most `x`; -1 if there is none. */
export function placeOf(sorted: number[], x: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] ?? Infinity) <= x) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The point to read at `x`: the nearest, or the next of a stepped curve; none in a gap or off the ends. */
export function pointAt(curve: Curve, x: number, stepped = false): number | undefined {
  const place = placeOf(curve.x, x);
  const [before, after] = [curve.x[place], curve.x[place + 1]];
  if (before === undefined || curve.y[place] === null) return undefined;
  if (after === undefined) return x === before ? place : undefined;
  const next = stepped ? x - before > (after - before) / 1000 : after - x < x - before;
  return next && curve.y[place + 1] !== null ? place + 1 : place;
}

/** The last point with a value, up to `x`. */
export function lastPoint(curve: Curve, x = Infinity): number | undefined {
  for (let place = placeOf(curve.x, x); place >= 0; place--)
    if (curve.y[place] !== null) return place;
  return undefined;
}

/** Points with no neighbour to draw a line to. */
export function lonePoints(column: Column): number[] {
  const own = column.flatMap((value, place) => (value === undefined ? [] : [{ value, place }]));
  const has = (at: number) => typeof own[at]?.value === "number";
  return own.filter((_, at) => has(at) && !has(at - 1) && !has(at + 1)).map(({ place }) => place);
}

/** A rate's first point stands for the time before it, which a stepped line would not draw. */
export function withLeadIn(curve: Curve): Curve {
  const [first, second] = curve.x;
  if (first === undefined || second === undefined) return curve;
  const repeat = (values: (number | null)[]) => [...values.slice(0, 1), ...values];
  const { x, y, low, high } = curve;
  return {
    x: [2 * first - second, ...x],
    y: repeat(y),
    low: low && repeat(low),
    high: high && repeat(high),
  };
}

export function extent(curves: Curve[]): Span | undefined {
  const from = Math.min(...curves.map((curve) => curve.x[0] ?? Infinity));
  const to = Math.max(...curves.map((curve) => curve.x.at(-1) ?? -Infinity));
  if (from > to) return undefined;
  return from < to ? { from, to } : { from: from - 1, to: to + 1 };
}

/** The last `seconds`, or less while the curves are younger. Their clock may be ahead of ours. */
export function latest(held: Span | undefined, seconds: number, nowMs: number): Span {
  const to = Math.max(nowMs / 1000, held?.to ?? 0);
  return { from: Math.max(to - seconds, held?.from ?? 0), to };
}

/** A factor below 1 zooms in, and `centre` stays where it is. */
export function zoomed(span: Span, factor: number, centre = (span.from + span.to) / 2): Span {
  return { from: centre - (centre - span.from) * factor, to: centre + (span.to - centre) * factor };
}

export function shifted(span: Span, fraction: number): Span {
  const by = (span.to - span.from) * fraction;
  return { from: span.from + by, to: span.to + by };
}
