/** All that a view shows follows from the URL's fragment, so a link to it can be shared. */
export interface Route {
  path: string[];
  query: URLSearchParams;
}

/** What is undefined, false or empty is left out. */
export type Query = Record<string, string | number | boolean | string[] | undefined>;

export interface Span {
  from: number;
  to: number;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function parseRoute(hash: string): Route {
  const [path = "", ...query] = hash.replace(/^#/, "").split("?");
  return {
    path: path.split("/").filter(Boolean).map(decode),
    query: new URLSearchParams(query.join("?")),
  };
}

export function queryText(changes: Query, base?: URLSearchParams): string {
  const query = new URLSearchParams(base);
  for (const [key, value] of Object.entries(changes)) {
    query.delete(key);
    if (value === undefined || value === false || value === "") continue;
    for (const item of Array.isArray(value) ? value : [value])
      query.append(key, item === true ? "1" : String(item));
  }
  // A plus sign is a space only in forms, and the daemon takes either.
  const text = query.toString().replaceAll("+", "%20");
  return text && `?${text}`;
}

export function href(path: string[], query: Query = {}, base?: URLSearchParams): string {
  return `#/${path.map(encodeURIComponent).join("/")}${queryText(query, base)}`;
}

export function numberIn(query: URLSearchParams, key: string): number | undefined {
  const text = query.get(key);
  return text && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

export function spanIn(query: URLSearchParams, prefix = ""): Span | undefined {
  const from = numberIn(query, `${prefix}from`);
  const to = numberIn(query, `${prefix}to`);
  if (from === undefined || to === undefined) return undefined;
  return Math.max(from, 0) < to && to < 1e11 ? { from: Math.max(from, 0), to } : undefined;
}

export function spanQuery(span: Span | undefined, prefix = ""): Query {
  return { [`${prefix}from`]: span?.from.toFixed(3), [`${prefix}to`]: span?.to.toFixed(3) };
}

export function toggled(items: string[], item: string): string[] {
  return items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
}
