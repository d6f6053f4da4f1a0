/** Figures as the text report writes them. What is unknown is a dash, never zero. */
export type Maybe = number | null | undefined;
export type Format = (value: Maybe) => string;

export const UNKNOWN = "–";

function known(format: (value: number) => string): Format {
  return (value) => {
    if (value === null || value === undefined || !Number.isFinite(value)) return UNKNOWN;
    return value < 0 ? `−${format(-value)}` : format(value);
  };
}

const short = (value: number, digits = 3) => String(Number(value.toPrecision(digits)));
const two = (value: number) => String(value).padStart(2, "0");

function withPrefix(value: number, unit: string): string {
  const prefixes = ["", "k", "M", "G", "T", "P", "E"];
  let place = 0;
  for (; value >= 999.5 && place < prefixes.length - 1; place++) value /= 1000;
  return `${short(value)} ${prefixes[place] ?? ""}${unit}`.trim();
}

export const count = known((value) => {
  if (value >= 1e21 || (value > 0 && value < 1e-4)) return value.toExponential(2);
  if (value >= 1e7) return withPrefix(value, "");
  return value >= 1000
    ? Math.round(value).toLocaleString("en-US")
    : short(value, value < 1 ? 3 : 4);
});

export const seconds = known((value) => {
  if (value === 0) return "0 s";
  if (value < 0.9995e-3) return `${short(value * 1e6)} µs`;
  if (value < 0.09995) return `${short(value * 1e3)} ms`;
  if (value < 99.95) return `${short(value)} s`;
  const whole = Math.round(value);
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  const minutes = Math.round(value / 60);
  if (minutes < 2880) return `${Math.floor(minutes / 60)}h${two(minutes % 60)}m`;
  const hours = Math.round(value / 3600);
  return `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
});

export const percent = known((value) => {
  if (value > 0 && value < 0.1) return "<0.1%";
  if (value < 100 && value > 99.9) return ">99.9%";
  return `${Number(value.toFixed(1))}%`;
});

export const ratio: Format = (value) => percent(typeof value === "number" ? value * 100 : value);
export const bytes = known((value) => withPrefix(value, "B"));
export const watts = known((value) => withPrefix(value, "W"));
export const hertz = known((value) => withPrefix(value, "Hz"));
export const celsius = known((value) => `${short(value)} °C`);
export const joules = known((value) =>
  value < 3600 ? withPrefix(value, "J") : withPrefix(value / 3600, "Wh"),
);

export function share(part: Maybe, whole: Maybe): number | undefined {
  return typeof part === "number" && whole ? part / whole : undefined;
}

export function perSecond(format: Format): Format {
  return (value) => (format(value) === UNKNOWN ? UNKNOWN : `${format(value)}/s`);
}

const UNITS: [RegExp, Format, Format][] = [
  [/_bytes_per_second$/, perSecond(bytes), count],
  [/_time_seconds$/, count, count],
  [/(^|_)bytes(_total|_sum)?$/, bytes, perSecond(bytes)],
  [/(^|_)seconds(_total|_sum)?$/, seconds, known((value) => `${count(value)} s/s`)],
  [/_joules(_total)?$/, joules, watts],
  [/_ratio$/, ratio, count],
  [/_percent$/, percent, count],
  [/_watts$/, watts, count],
  [/_hertz$/, hertz, count],
  [/_celsius$/, celsius, count],
];

/** By the unit that ends the name of a series or a member. */
export function formatOf(series: string, rate = false): Format {
  const name = series.replace(/\{.*/s, "");
  const unit = UNITS.find(([pattern]) => pattern.test(name));
  return rate ? (unit?.[2] ?? perSecond(count)) : (unit?.[1] ?? count);
}

export function signed(format: Format, value: Maybe): string {
  return typeof value === "number" && value > 0 ? `+${format(value)}` : format(value);
}

export function plural(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function ago(time: Maybe, nowMs: number): string {
  if (typeof time !== "number") return UNKNOWN;
  const age = nowMs / 1000 - time;
  if (age < 2) return "just now";
  if (age < 60) return `${Math.floor(age)} s ago`;
  if (age < 3600) return `${Math.floor(age / 60)} min ago`;
  if (age < 2 * 86400) return `${Math.floor(age / 3600)} h ago`;
  return `${Math.floor(age / 86400)} days ago`;
}

/** In the reader's time zone. */
export function clock(time: number): string {
  const at = new Date(time * 1000);
  return `${two(at.getHours())}:${two(at.getMinutes())}:${two(at.getSeconds())}`;
}

export function day(time: number): string {
  const at = new Date(time * 1000);
  return `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())}`;
}

export const moment: Format = (time) =>
  typeof time === "number" ? `${day(time)} ${clock(time)}` : UNKNOWN;

/** A label on a time axis whose ticks are `step` seconds apart and which covers `length`. */
export function tick(time: number, step: number, length: number): string {
  if (step >= 86400) return day(time).slice(5);
  if (step >= 60)
    return `${length > 86400 ? `${day(time).slice(5)} ` : ""}${clock(time).slice(0, 5)}`;
  return step >= 1 ? clock(time) : clock(time) + (time % 1).toFixed(step < 0.1 ? 2 : 1).slice(1);
}

/** The first few, and how many more. */
export function some(items: string[], shown = 3, total = items.length): string {
  const first = items.slice(0, shown);
  return (
    first.join(", ") + (total > first.length ? ` and ${count(total - first.length)} more` : "")
  );
}
