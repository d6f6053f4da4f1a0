/** Series as Prometheus writes them. */
export interface Sample {
  name: string;
  labels: Map<string, string>;
  value: number;
}

export const nameOf = (series: string) => series.replace(/\{.*/s, "");

export function labelsOf(series: string): Map<string, string> {
  const unescape = (text: string) =>
    text.replace(/\\(.)/g, (_, letter: string) => (letter === "n" ? "\n" : letter));
  const pairs = series.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g);
  return new Map([...pairs].map(([, key = "", value = ""]) => [key, unescape(value)]));
}

/** What tells a series from others of its name. */
export function labelText(series: string): string {
  const labels = [...labelsOf(series)];
  const [only] = labels;
  if (!only) return series;
  if (labels.length === 1 && !/^\d+$/.test(only[1])) return only[1];
  return labels
    .map(([key, value]) => (key === "uuid" ? value.slice(0, 12) : `${key} ${value}`))
    .join(", ");
}

export function parseSamples(text: string, prefix: string): Sample[] {
  return text.split("\n").flatMap((line) => {
    const found = line.startsWith(prefix) && /^(\w+)(\{.*\})? (\S+)/.exec(line);
    if (!found || !Number.isFinite(Number(found[3]))) return [];
    return [{ name: found[1] ?? "", labels: labelsOf(found[2] ?? ""), value: Number(found[3]) }];
  });
}

/** Whether a series is the job's own, rather than one that jobmeter adds. */
export function isUsers(series: string): boolean {
  return !/^(jobmeter_|(good|bad)put_time\b|interval_(good|bad)put\b|(total_elapsed_time|disruptions|max_productive_steps|step_time_deviation|performance)\b)/.test(
    series,
  );
}

/** The job's own series come first, and those of its node or its ledger last. */
export function byInterest(a: string, b: string): number {
  const place = (series: string) =>
    isUsers(series) ? 0 : /^jobmeter_(?!node_|cgroup_|badput_|goodput_)/.test(series) ? 1 : 2;
  return place(a) - place(b);
}

export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}
