import { groupBy } from "./series";

export interface Branch<T> {
  node: T;
  children: Branch<T>[];
  size: number;
  down: number;
}

interface Member {
  name: string;
  parent?: string;
  up?: boolean;
}

/** Every node appears once: one whose parent is unknown, or in a cycle, starts a tree of its own. */
export function forest<T extends Member>(nodes: T[]): Branch<T>[] {
  const sorted = [...nodes].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const names = new Set(nodes.map((node) => node.name));
  const childrenOf = groupBy(sorted, (node) => node.parent ?? "");
  const placed = new Set<T>();
  const grow = (node: T): Branch<T>[] => {
    if (placed.has(node)) return [];
    placed.add(node);
    const children = (childrenOf.get(node.name) ?? []).flatMap(grow);
    const size = children.reduce((sum, child) => sum + child.size, 1);
    const down = children.reduce((sum, child) => sum + child.down, Number(node.up === false));
    return [{ node, children, size, down }];
  };
  const tops = sorted.filter((node) => !names.has(node.parent ?? ""));
  return [...tops, ...sorted].flatMap(grow);
}

/** What the daemon can narrow down of a search: a state, and one part of a name. */
export function nodeQuery(search: string): { state?: string; q?: string } {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const isState = (word: string) => word === "up" || word === "down";
  return { state: words.find(isState), q: words.find((word) => !isState(word)) };
}
