/** A strip of all buckets, and under it a lane for each, so that no colour has to be told apart. */
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Timeline } from "../../data/shapes";
import { moment, ratio } from "../../lib/format";
import { slicesOf } from "../../lib/words";
import { Swatch } from "../../parts/breakdown";
import { font, Plot, themeColour } from "../../parts/plot";

const STRIP = 36;
const GAP = 8;
const LANE = 17;
const NAMES_WIDTH = 132;

export function TimelineChart({ timeline, marked }: { timeline: Timeline; marked: string[] }) {
  const { start_time: start, period_seconds: period, seconds } = timeline;
  const [cursor, setCursor] = useState<number>();
  const sums = Object.entries(seconds).map(([key, row]): [string, number] => [
    key,
    row.reduce((sum, value) => sum + value, 0),
  ]);
  const lanes = slicesOf(Object.fromEntries(sums));
  const length = Math.max(0, ...Object.values(seconds).map((row) => row.length));
  const data = useMemo((): [number[], number[]] => {
    const xs = Array.from({ length }, (_, place) => start + (place + 0.5) * period);
    return [xs, xs.map(() => 0)];
  }, [timeline, marked.join()]);
  const shareAt = (key: string, place: number) =>
    Math.min(1, (seconds[key]?.[place] ?? 0) / period);

  const draw = (plot: uPlot) => {
    const { ctx, bbox } = plot;
    const scale = uPlot.pxRatio;
    const edge = (place: number) =>
      Math.round(
        Math.max(
          bbox.left,
          Math.min(bbox.left + bbox.width, plot.valToPos(start + place * period, "x", true)),
        ),
      );
    const filled = new Array<number>(length).fill(0);
    ctx.save();
    ctx.font = font(scale);
    ctx.textAlign = "right";
    ctx.textBaseline = "middle";
    lanes.forEach((lane, row) => {
      const top = bbox.top + (STRIP + GAP + row * LANE) * scale;
      const height = (LANE - 4) * scale;
      ctx.fillStyle = themeColour(marked.includes(lane.key) ? "shade" : "grid");
      ctx.fillRect(bbox.left, top, bbox.width, height);
      ctx.fillStyle = themeColour(marked.includes(lane.key) ? "text" : "faint");
      ctx.fillText(lane.name, bbox.left - 8 * scale, top + height / 2);
      ctx.fillStyle = lane.colour;
      filled.forEach((before, place) => {
        const part = shareAt(lane.key, place);
        const [left, width] = [edge(place), edge(place + 1) - edge(place)];
        if (part < 1e-3) return;
        const [from, to] = [before, before + part].map((level) =>
          Math.round(STRIP * scale * (1 - Math.min(1, level))),
        ) as [number, number];
        ctx.fillRect(left, bbox.top + to, width, from - to);
        const rise = Math.max(scale, Math.round(height * part));
        ctx.fillRect(left, top + height - rise, width, rise);
        filled[place] = before + part;
      });
    });
    ctx.restore();
  };

  const place = cursor === undefined ? -1 : Math.floor((cursor - start) / period);
  const here = lanes.filter((lane) => shareAt(lane.key, place) >= 1e-3);
  return (
    <>
      <Plot
        label={`Timeline of ${lanes.map((lane) => lane.name).join(", ")}`}
        height={STRIP + GAP + lanes.length * LANE + 44}
        data={data}
        whole={{ from: start, to: start + length * period }}
        layout=""
        options={() => ({
          series: [{}, { paths: () => null, points: { show: false } }],
          yAxis: { size: NAMES_WIDTH, values: () => [], grid: { show: false } },
          yScale: { range: [0, 1] },
        })}
        draw={draw}
        onCursor={setCursor}
      />
      <div class="legend">
        {cursor === undefined && (
          <span class="note">Point at it to read it, and drag to zoom.</span>
        )}
        {here.map((lane) => (
          <span key={lane.key} class="entry">
            <Swatch colour={lane.colour} />
            {lane.name} <b>{ratio(shareAt(lane.key, place))}</b>
          </span>
        ))}
        <span class="note at">{cursor !== undefined && moment(cursor)}</span>
      </div>
    </>
  );
}
