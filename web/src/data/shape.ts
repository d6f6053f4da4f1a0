/** Checks JSON against what the page expects, and gives it its type. */
export type Shape<T> = (value: unknown, where: string) => T;
export type Of<S> = S extends Shape<infer T> ? T : never;

function wrong(where: string, wanted: string): never {
  throw new Error(
    `The reply is not as this page expects: ${where} is not ${wanted}. Reload the page.`,
  );
}

export const text: Shape<string> = (value, where) =>
  typeof value === "string" ? value : wrong(where, "text");
export const number: Shape<number> = (value, where) =>
  typeof value === "number" ? value : wrong(where, "a number");
export const flag: Shape<boolean> = (value, where) =>
  typeof value === "boolean" ? value : wrong(where, "true or false");
export const gap: Shape<number | null> = (value, where) =>
  value === null ? null : number(value, where);
export const label: Shape<string> = (value, where) =>
  typeof value === "number" ? String(value) : text(value, where);
export const anything: Shape<unknown> = (value) => value;

function members(value: unknown, where: string): Record<string, unknown> {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  return isObject ? (value as Record<string, unknown>) : wrong(where, "an object");
}

/** One that is left out is empty. */
export function list<T>(item: Shape<T>): Shape<T[]> {
  return (value, where) => {
    if (value === undefined || value === null) return [];
    if (!Array.isArray(value)) wrong(where, "a list");
    return value.map((each, place) => item(each, `${where}[${place}]`));
  };
}

/** One that is left out is empty. */
export function table<T>(item: Shape<T>): Shape<Record<string, T>> {
  return (value, where) =>
    Object.fromEntries(
      Object.entries(members(value ?? {}, where)).map(([key, each]) => [
        key,
        item(each, `${where}.${key}`),
      ]),
    );
}

/** The members of an object that are numbers. */
export const numbers: Shape<Record<string, number>> = (value, where) =>
  Object.fromEntries(
    Object.entries(members(value ?? {}, where)).flatMap(([key, each]) =>
      typeof each === "number" ? [[key, each]] : [],
    ),
  );

type Shapes = Record<string, Shape<unknown>>;
type Checked<S> = { [K in keyof S]: Of<S[K]> };

/** The first members are needed, and the others may be left out or null. */
export function object<N extends Shapes, O = unknown>(
  needed: N,
  optional?: O & Shapes,
): Shape<Checked<N> & Partial<Checked<O>>> {
  return (value, where) => {
    const given = members(value, where);
    const present = Object.entries<Shape<unknown>>(optional ?? {}).filter(
      ([key]) => (given[key] ?? null) !== null,
    );
    const checked = [...Object.entries(needed), ...present].map(([key, shape]) => [
      key,
      shape(given[key], `${where}.${key}`),
    ]);
    return Object.fromEntries(checked) as Checked<N> & Partial<Checked<O>>;
  };
}

/** Many members of one shape. */
export function each<T, K extends string>(shape: Shape<T>, ...keys: K[]): Record<K, Shape<T>> {
  return Object.fromEntries(keys.map((key) => [key, shape])) as Record<K, Shape<T>>;
}

export function mapped<T, U>(shape: Shape<T>, change: (value: T) => U): Shape<U> {
  return (value, where) => change(shape(value, where));
}
