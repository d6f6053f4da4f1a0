import { useContext, useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import {
  align,
  extent,
  lastPoint,
  lonePoints,
  pointAt,
  withLeadIn,
  type Curve,
} from "../lib/curves";
import { moment, UNKNOWN, type Format } from "../lib/format";
import { lineStyle } from "../lib/words";
import { AxisContext, Plot } from "./plot";

export interface Line {
  name: string;
  curve: Curve;
  colour?: string;
  /** Measurements, which no line joins. */
  dots?: boolean;
  /** Each point holds since the one before, as a rate does. */
  stepped?: boolean;
}

interface Props {
  label: string;
  lines: Line[];
  format: Format;
  height?: number;
  /** The top of the y axis, if it has a natural one. */
  top?: number;
}

const styleOf = (line: Line, place: number) => ({
  ...lineStyle(place),
  ...(line.colour && { colour: line.colour }),
});

function seriesOf(line: Line, place: number, alone: boolean): uPlot.Series[] {
  const { colour, dash } = styleOf(line, place);
  const paths = line.dots
    ? () => null
    : line.stepped
      ? uPlot.paths.stepped?.({ align: -1 })
      : uPlot.paths.linear?.();
  const edge: uPlot.Series = { stroke: "transparent", width: 0.01, paths, points: { show: false } };
  const filter = (plot: uPlot, series: number) => lonePoints([...(plot.data[series] ?? [])]);
  const main: uPlot.Series = line.dots
    ? { stroke: colour, paths, points: { show: true, size: 8, fill: colour } }
    : {
        stroke: colour,
        width: 1.75,
        dash,
        paths,
        fill: alone && !line.curve.low ? `${colour}1c` : undefined,
        points: { show: false, filter, size: 5, fill: colour },
      };
  return [main, { ...edge }, { ...edge }];
}

/** Through each dot, from the least of its measurements to the greatest. */
function drawWhiskers(plot: uPlot, { curve, colour = "" }: Line): void {
  plot.ctx.fillStyle = colour;
  curve.x.forEach((x, place) => {
    const [low, high] = [curve.low?.[place], curve.high?.[place]];
    if (typeof low !== "number" || typeof high !== "number") return;
    const [top, bottom] = [plot.valToPos(high, "y", true), plot.valToPos(low, "y", true)];
    plot.ctx.fillRect(
      plot.valToPos(x, "x", true) - uPlot.pxRatio,
      top,
      2 * uPlot.pxRatio,
      bottom - top,
    );
  });
}

function Reading({ line, at, format }: { line: Line; at: number | undefined; format: Format }) {
  const { y, low, high } = line.curve;
  if (at === undefined) return <b>{UNKNOWN}</b>;
  const [least, most] = [format(low?.[at]), format(high?.[at])];
  return (
    <>
      <b>{format(y[at])}</b>
      {least !== most && (
        <span class="note">
          ({least} to {most})
        </span>
      )}
    </>
  );
}

/** Lines, each in a band from its least to its greatest values, so that peaks show at any zoom. */
export function Chart({ label, lines, format, height = 170, top }: Props) {
  const axis = useContext(AxisContext);
  const [cursor, setCursor] = useState<number>();
  const curves = lines.map((line) => line.curve);
  const layout = JSON.stringify([
    label,
    lines.map((line) => [line.name, Boolean(line.curve.low), line.stepped]),
    format(1),
    top,
  ]);
  const data = useMemo(
    () => align(lines.map((line) => (line.stepped ? withLeadIn(line.curve) : line.curve))),
    [layout, ...curves],
  );
  const whole = extent(curves);
  if (!whole || curves.every((curve) => lastPoint(curve) === undefined))
    return (
      <div class="blank note" style={{ height: `${height + 24}px` }}>
        No samples in this time
      </div>
    );

  const range = (_: uPlot, least: number | null, most: number | null): [number, number] => {
    const [bottom, peak] = [Math.min(0, least ?? 0), Math.max(0, most ?? 0)];
    return [
      bottom * 1.08,
      top !== undefined && peak <= top * 1.001 ? top : peak * 1.08 || Number(bottom === 0),
    ];
  };
  const options = () => ({
    series: [{}, ...lines.flatMap((line, place) => seriesOf(line, place, lines.length === 1))],
    bands: lines.flatMap((line, place): uPlot.Band[] =>
      line.curve.low && !line.dots
        ? [{ series: [3 * place + 3, 3 * place + 2], fill: `${styleOf(line, place).colour}40` }]
        : [],
    ),
    yAxis: {
      size: 70,
      space: 32,
      values: (_: uPlot, splits: number[]) => splits.map((y) => format(y)),
    },
    yScale: { range },
  });
  const draw = (plot: uPlot) =>
    lines.filter((line) => line.dots).forEach((line) => drawWhiskers(plot, line));
  const at = cursor ?? (axis.name ? whole.to : undefined);
  const pointOf = (line: Line) =>
    cursor === undefined
      ? lastPoint(line.curve, axis.span?.to)
      : pointAt(line.curve, cursor, line.stepped);
  return (
    <>
      <Plot {...{ label, height, data, whole, layout, options, draw }} onCursor={setCursor} />
      <div class="legend">
        {lines.map((line, place) => {
          const { colour, dash } = styleOf(line, place);
          return (
            <span key={line.name} class="entry">
              <svg viewBox="0 0 20 8" aria-hidden="true">
                {line.dots ? (
                  <circle cx="10" cy="4" r="4" fill={colour} />
                ) : (
                  <path
                    d="M0 4h20"
                    stroke={colour}
                    stroke-width="2.5"
                    stroke-dasharray={dash.join(" ")}
                  />
                )}
              </svg>
              <span class="clip" title={line.name}>
                {line.name}
              </span>
              {!line.dots && <Reading line={line} at={pointOf(line)} format={format} />}
            </span>
          );
        })}
        <span class="note at">
          {at !== undefined && (axis.reading ?? axis.format ?? moment)(at)}
        </span>
      </div>
    </>
  );
}
