/** What the whole page shares: the route, the theme, the token and whether it is live. */
import { useLayoutEffect, useState } from "preact/hooks";
import { href, parseRoute, type Query } from "../lib/route";

export class Cell<T> {
  private readonly listeners = new Set<() => void>();
  constructor(public value: T) {}

  set(value: T): void {
    if (value === this.value) return;
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, setSeen] = useState(cell.value);
  useLayoutEffect(() => cell.listen(() => setSeen(cell.value)), [cell]);
  return cell.value;
}

type Storage = "localStorage" | "sessionStorage";

/** A browser may forbid storage, and the page then works without. */
function recall(storage: Storage, key: string): string | null {
  try {
    return window[storage].getItem(`jobmeter.${key}`);
  } catch {
    return null;
  }
}

function keep(storage: Storage, key: string, value: string): void {
  try {
    if (value) window[storage].setItem(`jobmeter.${key}`, value);
    else window[storage].removeItem(`jobmeter.${key}`);
  } catch {
    // See above.
  }
}

export const route = new Cell(parseRoute(location.hash));
addEventListener("hashchange", () => route.set(parseRoute(location.hash)));

/** The present view with a part of its query changed. */
export const here = (changes: Query) => href(route.value.path, changes, route.value.query);

/** With `replace`, as for each letter of a search, Back does not stop at the old state. */
export function change(changes: Query, replace = false): void {
  const target = here(changes);
  if (replace) history.replaceState(null, "", target);
  else history.pushState(null, "", target);
  route.set(parseRoute(target));
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const wantsDark = () =>
  (recall("localStorage", "theme") ?? (systemIsDark.matches ? "dark" : "")) === "dark";
export const dark = new Cell(wantsDark());
const applyTheme = () => (document.documentElement.dataset.theme = dark.value ? "dark" : "light");
applyTheme();
dark.listen(applyTheme);
systemIsDark.addEventListener("change", () => dark.set(wantsDark()));

export function toggleTheme(): void {
  dark.set(!dark.value);
  keep(
    "localStorage",
    "theme",
    dark.value === systemIsDark.matches ? "" : dark.value ? "dark" : "light",
  );
}

export const token = new Cell(
  recall("sessionStorage", "token") ?? recall("localStorage", "token") ?? "",
);

/** Why the page asks for a token; "" while it does not. */
export const tokenWanted = new Cell<"" | "missing" | "unknown" | "limited">("");

export function setToken(value: string, remember = false): void {
  keep("sessionStorage", "token", value);
  keep("localStorage", "token", remember ? value : "");
  token.set(value);
  tokenWanted.set("");
}

export const paused = new Cell(false);
export const reachable = new Cell(true);
