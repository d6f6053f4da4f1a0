/** Names and colours. The palette is safe for colour-blind readers, and never stands alone. */
export const COLOURS = {
  blue: "#2f7fd9",
  orange: "#e69f00",
  green: "#009e73",
  red: "#d55e00",
  pink: "#cc79a7",
  sky: "#56b4e9",
  violet: "#8672d6",
  yellow: "#d6c52e",
  wine: "#a8376f",
  teal: "#6cc5b0",
  grey: "#8d96a3",
};

const LINE_COLOURS = Object.values(COLOURS);
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];

export function lineStyle(place: number): { colour: string; dash: number[] } {
  return {
    colour: LINE_COLOURS[place % LINE_COLOURS.length] ?? COLOURS.grey,
    dash: DASHES[place % DASHES.length] ?? [],
  };
}

const BUCKETS = new Map<string, [string, string]>([
  ["productive", ["Training", COLOURS.blue]],
  ["wasted_progress", ["Steps redone", COLOURS.red]],
  ["infrastructure_recovery", ["Waiting to restart", COLOURS.wine]],
  ["checkpoint_save", ["Saving checkpoints", COLOURS.orange]],
  ["checkpoint_restore", ["Restoring", COLOURS.yellow]],
  ["data_loading_sync", ["Waiting for data", COLOURS.green]],
  ["accelerator_initialization", ["Accelerator start-up", COLOURS.teal]],
  ["training_prep", ["Preparing to train", COLOURS.violet]],
  ["program_startup", ["Slow first steps", COLOURS.sky]],
  ["custom", ["Your own phases", COLOURS.pink]],
  ["other", ["Outside any step", COLOURS.grey]],
  ["compute", ["Compute", COLOURS.blue]],
  ["mpi", ["MPI", COLOURS.orange]],
  ["io", ["I/O", COLOURS.green]],
  ["cpu_wait", ["Waiting for a CPU", COLOURS.red]],
  ["idle", ["Idle", COLOURS.grey]],
  ["idle_or_io", ["I/O or idle", COLOURS.green]],
  ["down", ["Between runs", COLOURS.wine]],
  ["unmeasured", ["Not measured", COLOURS.teal]],
]);

/** `gpu_idle_seconds` is "GPU idle". */
export function inWords(name: string): string {
  const words = name
    .replace(/_(seconds|bytes|joules|percent|ratio)$/, (unit) =>
      /ed_bytes$/.test(name) ? unit : "",
    )
    .replaceAll("_", " ")
    .replace(/\bio\b/, "I/O")
    .replace(
      /\b(cpu|gpu|tpu|mpi|rss|oom|dns|tls|tcp|http)(s?)\b/g,
      (_, word: string, end: string) => word.toUpperCase() + end,
    );
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const bucketName = (key: string) => BUCKETS.get(key)?.[0] ?? inWords(key);
export const bucketColour = (key: string) => BUCKETS.get(key)?.[1] ?? COLOURS.red;

export interface Slice {
  key: string;
  name: string;
  colour: string;
  seconds: number;
}

/** The buckets that took time: useful work first, then the costliest. */
export function slicesOf(buckets: Record<string, number | undefined>): Slice[] {
  const useful = (slice: Slice) => Number(slice.key === "productive" || slice.key === "compute");
  return Object.entries(buckets)
    .flatMap(([key, seconds]) =>
      seconds && seconds > 0
        ? [{ key, seconds, name: bucketName(key), colour: bucketColour(key) }]
        : [],
    )
    .sort((a, b) => useful(b) - useful(a) || b.seconds - a.seconds);
}

/** Whether the text has every word of the search. */
export function matches(text: string, search: string): boolean {
  const lower = text.toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lower.includes(word));
}
