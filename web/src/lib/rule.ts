import type { Rule } from "../data/shapes";

export const COMPARISONS = { above: ">", below: "<", equals: "=" } as const;

export function conditionOf(rule: Rule): string {
  const series = rule.rate ? `rate(${rule.series ?? ""})` : rule.series;
  const tests = (["above", "below", "equals"] as const).flatMap((key) =>
    rule[key] === undefined ? [] : [`${COMPARISONS[key]} ${rule[key]}`],
  );
  return [series, ...tests].join(" ");
}

/** The form's fields as the API takes them. What is no number is sent as typed, for the daemon to name. */
export function ruleOf(fields: Map<string, string>): Record<string, string | number | boolean> {
  const rule: Record<string, string | number | boolean> = {};
  for (const [key, typed] of fields) {
    const text = typed.trim();
    const number = Number(text);
    if (!text || key === "comparison") continue;
    if (key === "rate") rule.rate = text === "rate";
    else if (!["threshold", "breaches", "samples"].includes(key)) rule[key] = text;
    else
      rule[key === "threshold" ? (fields.get("comparison") ?? "above") : key] = Number.isFinite(
        number,
      )
        ? number
        : text;
  }
  return rule;
}
