/** What every chart shares: axes, size, theme, zoom, the cursor and the keyboard. */
import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { dark, useCell } from "../data/state";
import { placeOf, shifted, zoomed } from "../lib/curves";
import { tick, type Format } from "../lib/format";
import type { Span } from "../lib/route";

export interface Mark {
  x: number;
  name: string;
}

/** An x axis, which the charts inside its provider share. */
export interface Axis {
  span?: Span;
  /** With nothing, back to the whole. */
  zoom?: (span?: Span) => void;
  marks?: Mark[];
  shades?: Span[];
  /** Not a time axis. */
  format?: Format;
  /** For the cursor, if not `format`. */
  reading?: (x: number) => string;
  name?: string;
  ticks?: number[];
  logarithmic?: boolean;
}

export const AxisContext = createContext<Axis>({});

export const themeColour = (name: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const font = (scale = 1) => `${11 * scale}px ${themeColour("sans")}`;

export function axisStyle(): uPlot.Axis {
  return {
    stroke: themeColour("faint"),
    font: font(),
    labelFont: font(),
    grid: { stroke: themeColour("grid"), width: 1 },
    ticks: { show: false },
    gap: 6,
  };
}

const TIME_STEPS = [
  ...[0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 4, 7, 14, 30, 90, 365, 3650].map((days) => days * 86400),
];

function xAxis(axis: () => Axis): uPlot.Axis {
  const { format, name, ticks } = axis();
  const common = { ...axisStyle(), size: 26, label: name, labelSize: 16 };
  if (!format) {
    const length = (plot: uPlot) => Number(plot.scales.x?.max) - Number(plot.scales.x?.min);
    return {
      ...common,
      space: 76,
      incrs: TIME_STEPS,
      values: (plot, times, _axis, _space, step) =>
        times.map((time) => tick(time, step, length(plot))),
    };
  }
  return {
    ...common,
    space: 60,
    ...(ticks && { splits: () => axis().ticks ?? [], filter: (_, splits) => splits }),
    values: (_, splits) => splits.map((x) => format(x)),
  };
}

function drawShades(plot: uPlot, shades: Span[]): void {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.fillStyle = themeColour("shade");
  for (const { from, to } of shades) {
    const left = Math.max(bbox.left, plot.valToPos(from, "x", true));
    const right = Math.min(bbox.left + bbox.width, plot.valToPos(to, "x", true));
    if (right >= left) ctx.fillRect(left, bbox.top, Math.max(right - left, 2), bbox.height);
  }
  ctx.restore();
}

function drawMarks(plot: uPlot, marks: Mark[]): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  let written = -Infinity;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = themeColour("faint");
  ctx.lineWidth = scale;
  ctx.font = font(scale);
  ctx.textAlign = "center";
  ctx.textBaseline = "bottom";
  ctx.setLineDash([3 * scale, 3 * scale]);
  for (const mark of marks) {
    const x = Math.round(plot.valToPos(mark.x, "x", true)) + 0.5;
    if (x < bbox.left || x > bbox.left + bbox.width + 1) continue;
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    const half = ctx.measureText(mark.name).width / 2;
    const centre = Math.min(x, ctx.canvas.width - half);
    if (centre - half < written) continue;
    ctx.fillText(mark.name, centre, bbox.top - 2 * scale);
    written = centre + half + 6 * scale;
  }
  ctx.restore();
}

/** Returns whether the key meant something. */
function handleKey(plot: uPlot, axis: Axis, event: KeyboardEvent): boolean {
  const span = { from: Number(plot.scales.x?.min), to: Number(plot.scales.x?.max) };
  const left = plot.cursor.left ?? -1;
  const at = left < 0 ? undefined : plot.posToVal(left, "x");
  const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return false;
  if (way && event.shiftKey) axis.zoom?.(shifted(span, way / 4));
  else if (way) {
    const xs = [...plot.data[0]].filter((x) => x >= span.from && x <= span.to);
    const place =
      at === undefined
        ? xs.length - 1
        : placeOf(xs, at + (span.to - span.from) / 1e6) + way * Math.ceil(xs.length / 100);
    const x = xs[Math.max(0, Math.min(place, xs.length - 1))];
    // The third argument, which uPlot's types leave out, moves the other charts' cursors too.
    const setCursor: (at: { left: number; top: number }, hooks: boolean, others: boolean) => void =
      plot.setCursor.bind(plot);
    if (x !== undefined) setCursor({ left: plot.valToPos(x, "x"), top: 1 }, true, true);
  } else if (event.key === "+" || event.key === "=") axis.zoom?.(zoomed(span, 0.5, at));
  else if (event.key === "-") axis.zoom?.(zoomed(span, 2, at));
  else if (event.key === "Escape" || event.key === "0") axis.zoom?.();
  else return false;
  return true;
}

interface Props {
  label: string;
  height: number;
  data: [number[], ...(number | null | undefined)[][]];
  /** The x range where the axis sets none. */
  whole: Span;
  /** The plot is made again when this changes, and otherwise only gets the new data. */
  layout: string;
  options: () => Pick<uPlot.Options, "series" | "bands"> & {
    yAxis: uPlot.Axis;
    yScale: uPlot.Scale;
  };
  draw?: (plot: uPlot) => void;
  onCursor: (x: number | undefined) => void;
}

export function Plot(props: Props) {
  const axis = useContext(AxisContext);
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const now = useRef({ props, axis });
  now.current = { props, axis };
  const span = axis.span ?? props.whole;
  const hasMarks = Boolean(axis.marks?.length);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const { series, bands, yAxis, yScale } = props.options();
    const range = (): [number, number] => {
      const { from, to } = now.current.axis.span ?? now.current.props.whole;
      return [from, to];
    };
    const onSelect = (made: uPlot) => {
      const { left, width } = made.select;
      // Charts that share the cursor are told of the selection too.
      if (width > 4 && made.cursor.event)
        now.current.axis.zoom?.({
          from: made.posToVal(left, "x"),
          to: made.posToVal(left + width, "x"),
        });
      made.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    };
    const onCursor = (made: uPlot) => {
      const left = made.cursor.left ?? -1;
      now.current.props.onCursor(left < 0 ? undefined : made.posToVal(left, "x"));
    };
    const made = new uPlot(
      {
        width: element.clientWidth,
        height: props.height,
        padding: [hasMarks ? 18 : 8, 14, 0, 0],
        series,
        bands,
        axes: [xAxis(() => now.current.axis), { ...axisStyle(), ...yAxis }],
        scales: {
          // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- uPlot's enum is only a type.
          x: { time: !axis.format, range, ...(axis.logarithmic && { distr: 3, log: 2 }) },
          y: yScale,
        },
        legend: { show: false },
        cursor: {
          y: false,
          points: { show: false },
          drag: { x: Boolean(axis.zoom), y: false, setScale: false },
          bind: { dblclick: () => () => (now.current.axis.zoom?.(), null) },
          ...(!axis.format && {
            sync: {
              key: "time",
              filters: { pub: (type) => type === "mousemove" || type === "mouseleave" },
            },
          }),
        },
        hooks: {
          setSelect: [onSelect],
          setCursor: [onCursor],
          drawAxes: [(made) => drawShades(made, now.current.axis.shades ?? [])],
          draw: [
            (made) => now.current.props.draw?.(made),
            (made) => drawMarks(made, now.current.axis.marks ?? []),
          ],
        },
      },
      props.data,
      element,
    );
    plot.current = made;
    let frame = 0;
    const watcher = new ResizeObserver(() => {
      if (element.clientWidth === made.width) return;
      frame = requestAnimationFrame(() =>
        made.setSize({ width: element.clientWidth, height: props.height }),
      );
    });
    watcher.observe(element);
    return () => {
      watcher.disconnect();
      cancelAnimationFrame(frame);
      made.destroy();
    };
  }, [props.layout, props.height, hasMarks, axis.name, axis.logarithmic, useCell(dark)]);

  useLayoutEffect(
    () => plot.current?.setData(props.data),
    [props.data, span.from, span.to, JSON.stringify([axis.marks, axis.shades])],
  );

  // A finger moves the cursor, and zooms if it is drawn sideways.
  const touched = useRef(0);
  const onTouch = (event: PointerEvent) => {
    const made = plot.current;
    if (!made || event.pointerType !== "touch") return;
    const left = event.clientX - made.over.getBoundingClientRect().left;
    if (event.type === "pointerdown") touched.current = left;
    made.setCursor({ left, top: 1 });
    const [from, to] = [Math.min(left, touched.current), Math.max(left, touched.current)];
    if (event.type === "pointerup" && to - from > 24)
      axis.zoom?.({ from: made.posToVal(from, "x"), to: made.posToVal(to, "x") });
  };

  return (
    <div
      ref={box}
      onPointerDown={onTouch}
      onPointerMove={onTouch}
      onPointerUp={onTouch}
      class="plot"
      style={{ height: `${props.height}px` }}
      tabIndex={0}
      role="img"
      aria-label={`${props.label}. Arrow keys move the cursor${axis.zoom ? "; plus, minus and 0 zoom" : ""}.`}
      onKeyDown={(event) => {
        if (plot.current && handleKey(plot.current, axis, event)) event.preventDefault();
      }}
    />
  );
}
