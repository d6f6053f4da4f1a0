import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count, type Format, type Maybe } from "../lib/format";

export interface Column<T> {
  name: string;
  cell: (row: T) => ComponentChildren;
  /** Makes it sortable here. */
  value?: (row: T) => Maybe | string;
  /** Makes it sortable by the daemon. */
  key?: string;
  /** `wide` takes the room that is left, and `minor` is left out on a narrow screen. */
  class?: string;
}

export interface Order {
  by: string;
  descending: boolean;
}

/** A column of figures, which is left out if no row has one. */
export function figures<T>(
  rows: T[],
  name: string,
  value: (row: T) => Maybe,
  format: Format,
): Column<T>[] {
  if (!rows.some((row) => typeof value(row) === "number")) return [];
  return [{ name, value, cell: (row) => format(value(row)), class: "figure" }];
}

/** Rows without a value come last in either order. */
function sorted<T>(rows: T[], value: Column<T>["value"], descending: boolean): T[] {
  if (!value) return rows;
  return [...rows].sort((first, second) => {
    const [a, b] = [value(first) ?? null, value(second) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const rise =
      typeof a === "number" && typeof b === "number"
        ? a - b
        : String(a).localeCompare(String(b), "en", { numeric: true });
    return descending ? -rise : rise;
  });
}

interface Props<T> {
  label: string;
  rows: T[];
  columns: Column<T>[];
  /** How many rows show at first. */
  limit?: number;
  marked?: (row: T) => boolean;
  keyOf?: (row: T) => string;
  order?: Order;
  onOrder?: (order: Order) => void;
}

export function Table<T>({
  label,
  rows,
  columns,
  limit = 100,
  marked,
  keyOf,
  ...server
}: Props<T>) {
  const [own, setOwn] = useState<Order>();
  const [more, setMore] = useState(0);
  const order = server.order ?? own;
  const idOf = (column: Column<T>) => (server.onOrder ? column.key : column.value && column.name);
  const by = server.onOrder ? undefined : columns.find((column) => column.name === own?.by);
  const shown = sorted(rows, by?.value, own?.descending === true).slice(0, limit + more);

  const head = (column: Column<T>) => {
    const id = idOf(column);
    const current = id && order?.by === id ? order : undefined;
    const descending = current
      ? !current.descending
      : Boolean(column.key ?? column.class?.includes("figure"));
    return (
      <th
        scope="col"
        class={column.class}
        aria-sort={current && (current.descending ? "descending" : "ascending")}
      >
        {id ? (
          <button onClick={() => (server.onOrder ?? setOwn)({ by: id, descending })}>
            {column.name}
          </button>
        ) : (
          column.name
        )}
      </th>
    );
  };
  return (
    <div class="scroll">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(head)}</tr>
        </thead>
        <tbody>
          {shown.map((row, place) => (
            <tr key={keyOf?.(row) ?? place} class={marked?.(row) ? "marked" : undefined}>
              {columns.map((column) => (
                <td class={column.class}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {shown.length < rows.length && (
        <button class="more" onClick={() => setMore(more + 200)}>
          Show more ({count(rows.length - shown.length)} left)
        </button>
      )}
    </div>
  );
}
