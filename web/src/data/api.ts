/** The one module that fetches. Paths are relative, so a proxy may serve the page under a prefix. */
import { hostOf } from "../lib/host";
import { queryText, type Query } from "../lib/route";
import type { Request } from "./load";
import { object, text, type Shape } from "./shape";
import * as shapes from "./shapes";
import { reachable, token, tokenWanted } from "./state";

/** In a file that `report --html` wrote, the job's view. Nothing is fetched then. */
export const saved = document.getElementById("saved")?.textContent ?? "";

const TIMEOUT_MS = 30_000;

async function errorOf(response: Response): Promise<string> {
  try {
    return object({ error: text })(await response.json(), "reply").error;
  } catch {
    return `The daemon answered ${response.status} ${response.statusText}`;
  }
}

async function send(path: string, options: RequestInit = {}): Promise<Response> {
  const sent = token.value;
  const headers = new Headers(options.headers);
  headers.set("X-Requested-With", "jobmeter");
  if (sent)
    headers.set(
      "Authorization",
      `Bearer ${String.fromCharCode(...new TextEncoder().encode(sent))}`,
    );
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, TIMEOUT_MS);
  options.signal?.addEventListener("abort", abort);
  let response: Response;
  try {
    response = await fetch(path, { ...options, headers, signal: stop.signal, cache: "no-store" });
  } catch {
    if (!options.signal?.aborted) reachable.set(false);
    throw new Error("The daemon does not answer. Is `jobmeter serve` still running?");
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", abort);
  }
  reachable.set(true);
  if (response.ok) return response;
  const error = await errorOf(response);
  if (sent === token.value && !options.method) {
    if (response.status === 401) tokenWanted.set(sent ? "unknown" : "missing");
    if (response.status === 403 && error.startsWith("this token")) tokenWanted.set("limited");
  }
  throw new Error(error);
}

export const pathOf = (parts: string[], query: Query = {}) =>
  `api/v1/${parts.map(encodeURIComponent).join("/")}${queryText(query)}`;

function get<T>(shape: Shape<T>, parts: string[], query?: Query): Request<T> {
  const key = pathOf(parts, query);
  return {
    key,
    load: async (signal) => shape(await (await send(key, { signal })).json(), "reply"),
  };
}

/** Whose traces: a job's, the sum of all jobs', or a node's. */
export interface Source {
  kind: "job" | "main" | "node";
  name: string;
}

function ofSource<T>(shape: Shape<T>, { kind, name }: Source, route: string, query?: Query) {
  const literal = kind === "job" && name === "main";
  return get(shape, [kind === "node" ? "nodes" : "jobs", kind === "main" ? "main" : name, route], {
    ...query,
    literal,
  });
}

export const series = (source: Source) => ofSource(shapes.seriesList, source, "series", { cut: 1 });

/** With `last`, the span is so many seconds up to the moment of each load. */
export function trace(source: Source, query: Query, last?: number) {
  const now = () =>
    ofSource(shapes.curve, source, "trace", {
      points: 500,
      ...query,
      ...(last && { from: Math.floor(Date.now() / 1000 - last) }),
    });
  return {
    key: JSON.stringify([source, query, last]),
    load: (signal: AbortSignal) => now().load(signal),
  };
}

export function view(id: string): Request<shapes.View> {
  if (!saved) return get(shapes.view, ["jobs", id, "view"]);
  return { key: "saved", load: () => Promise.resolve(shapes.view(JSON.parse(saved), "report")) };
}

export const jobs = (query: Query) => get(shapes.jobList, ["jobs"], query);
export const commands = (query: Query) => get(shapes.commands, ["commands"], query);
export const compare = (a: string, b: string) =>
  get(shapes.comparison, ["compare"], { a, b, cut: 1 });
export const model = (query: Query) => get(shapes.models, ["model"], query);
export const advice = (query: Query) => get(shapes.advice, ["advice"], query);
export const overview = () => get(shapes.overview, ["overview"]);
export const nodes = (query: Query & { limit: number }) => get(shapes.nodes, ["nodes"], query);
export const offenders = (since: string) => get(shapes.offenders, ["offenders"], { since });
export const gpus = () => get(shapes.gpus, ["gpus"]);
export const scrapes = () => get(shapes.scrapes, ["scrapes"]);
export const probes = () => get(shapes.probes, ["probes"]);
export const period = (id: string, metric?: string) =>
  get(shapes.period, ["jobs", id, "period"], { metric });
export const problems = (query: Query & { limit: number }) =>
  get(shapes.problems, ["problems"], query);
export const rules = () => get(shapes.rules, ["rules"]);
export const kubernetes = (query: Query) => get(shapes.kubernetes, ["kubernetes"], query);
export const openapi = () => get(shapes.openapi, ["openapi.json"]);

export const metricsPath = (query: Query) => `metrics${queryText(query)}`;

/** A root knows its members' GPUs and scrapes only as their series. */
export function member(name: string) {
  const key = metricsPath({ node: name });
  return {
    key,
    load: async (signal: AbortSignal) => hostOf(await (await send(key, { signal })).text()),
  };
}

export async function addRule(rule: object): Promise<void> {
  await send(pathOf(["rules"]), {
    method: "POST",
    body: JSON.stringify(rule),
    headers: { "Content-Type": "application/json" },
  });
}

export async function removeRule({ name, job, scope }: shapes.Rule): Promise<void> {
  await send(pathOf(["rules", name], { job, scope }), { method: "DELETE" });
}

export function download(name: string, content: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/json" }));
  link.download = name;
  link.click();
}

export async function openAsText(path: string): Promise<void> {
  const body = await send(path).then((response) => response.text(), String);
  location.assign(URL.createObjectURL(new Blob([body], { type: "text/plain; charset=utf-8" })));
}
