import type { Model } from "../data/shapes";
import type { Curve } from "./curves";

type Point = Record<string, number>;

export function pointText(point: Point, without?: string): string {
  return Object.entries(point)
    .filter(([name]) => name !== without)
    .map((pair) => pair.join("="))
    .join(", ");
}

/** A model takes only parameters that are numbers, so the others must be as in this run. */
export function whereOf(params: Record<string, string>): string {
  return Object.entries(params)
    .filter(([, value]) => !Number.isFinite(Number(value)) && !value.includes(","))
    .map((pair) => pair.join("="))
    .join();
}

/** The measurements that lie on a fit's line: those whose other parameters are as in `at`. */
export function measuredAlong(points: Model["points"], parameter: string, at: Point): Curve {
  const on = points
    .filter((point) =>
      Object.entries(at).every(([name, value]) => name === parameter || point.at[name] === value),
    )
    .map((point) => ({ ...point, x: Number(point.at[parameter]) }))
    .sort((a, b) => a.x - b.x);
  return {
    x: on.map((point) => point.x),
    y: on.map((point) => point.value),
    low: on.map((point) => point.min ?? point.value),
    high: on.map((point) => point.max ?? point.value),
  };
}

/** Values that span a factor of 8 or more get an axis of doublings. */
export function ticksOf(xs: number[]): { logarithmic?: boolean; ticks?: number[] } {
  const [least, most] = [Math.min(...xs), Math.max(...xs)];
  if (!(least > 0 && most >= 8 * least)) return {};
  const doublings = Math.floor(Math.log2(most / least) + 1e-9);
  const stride = Math.ceil(doublings / 7);
  return {
    logarithmic: true,
    ticks: Array.from(
      { length: Math.floor(doublings / stride) + 1 },
      (_, place) => least * 2 ** (place * stride),
    ),
  };
}
