import { ratio, seconds } from "../lib/format";
import type { Slice } from "../lib/words";
import { Bar } from "./basics";

export function Swatch({ colour }: { colour: string }) {
  return <span class="swatch" style={{ background: colour }} />;
}

/** The slices side by side, on a scale where `whole` fills the width. */
export function Stack({ slices, whole }: { slices: Slice[]; whole: number }) {
  return (
    <div class="stack" aria-hidden="true">
      {slices.map((slice) => (
        <span
          key={slice.key}
          title={`${slice.name}: ${seconds(slice.seconds)}`}
          style={{ width: `${(100 * slice.seconds) / whole}%`, background: slice.colour }}
        />
      ))}
    </div>
  );
}

export const total = (slices: Slice[]) => slices.reduce((sum, slice) => sum + slice.seconds, 0);

/** Where time went: a row for each slice that has 0.1% or more. */
export function Breakdown({ slices, marked }: { slices: Slice[]; marked?: string[] }) {
  const whole = total(slices);
  return (
    <ul class="breakdown">
      {slices
        .filter((slice) => slice.seconds >= whole / 1000)
        .map((slice) => (
          <li key={slice.key} class={marked?.includes(slice.key) ? "marked" : undefined}>
            <span>{slice.name}</span>
            <Bar fill={slice.seconds / whole} colour={slice.colour} />
            <span class="figure">{seconds(slice.seconds)}</span>
            <span class="figure note">{ratio(slice.seconds / whole)}</span>
          </li>
        ))}
    </ul>
  );
}
