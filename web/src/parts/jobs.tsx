import type { Job } from "../data/shapes";
import { count, percent, seconds, UNKNOWN } from "../lib/format";
import { duration, titleOf } from "../lib/job";
import { Badge, Command, JobLink, Meter, When } from "./basics";
import type { Column } from "./table";

/** For a narrow screen, which has no room for their columns. */
function digest({ goodput_percent: goodput, top_finding: top }: Job): string {
  return [goodput !== undefined && `Goodput ${percent(goodput)}`, top && titleOf(top)]
    .filter(Boolean)
    .join(". ");
}

/** The columns from which each list of jobs takes its own. */
export const JOB = {
  id: {
    name: "Job",
    cell: (job) => (
      <>
        <JobLink id={job.id} />
        <span class="narrow note">{digest(job)}</span>
      </>
    ),
  },
  state: { name: "State", cell: (job) => <Badge state={job.error ? "unreadable" : job.state} /> },
  command: {
    name: "Command",
    class: "wide minor",
    cell: (job) => <Command text={job.error ?? job.command} />,
  },
  user: { name: "User", class: "minor", cell: (job) => job.user },
  start: { name: "Started", key: "start_time", cell: (job) => <When time={job.start_time} /> },
  duration: {
    name: "Duration",
    key: "duration",
    class: "figure",
    cell: (job) => seconds(duration(job, Date.now())),
  },
  size: { name: "Ranks", class: "figure minor", cell: (job) => count(job.size) },
  goodput: {
    name: "Goodput",
    key: "goodput",
    class: "figure",
    cell: ({ goodput_percent: value }) => (
      <Meter fill={value && value / 100} text={percent(value)} />
    ),
  },
  lost: {
    name: "Lost",
    key: "lost",
    class: "figure",
    cell: (job) =>
      job.lost_seconds ? seconds(job.lost_seconds) : <span class="note">{UNKNOWN}</span>,
  },
  finding: {
    name: "Top finding",
    class: "wide minor",
    cell: ({ top_finding: top }) =>
      top && (
        <span class="clip two-lines" title={titleOf(top)}>
          {titleOf(top)}
        </span>
      ),
  },
} satisfies Record<string, Column<Job>>;

export function Pager(props: {
  offset: number;
  size: number;
  shown: number;
  more: boolean;
  go: (offset: number) => void;
}) {
  const { offset, size, shown, more, go } = props;
  if (!offset && !more) return null;
  return (
    <div class="row tools">
      {shown > 0 && (
        <span class="note">
          {count(offset + 1)} to {count(offset + shown)}
        </span>
      )}
      <button disabled={!offset} onClick={() => go(Math.max(0, offset - size))}>
        Previous
      </button>
      <button disabled={!more} onClick={() => go(offset + shown)}>
        Next
      </button>
    </div>
  );
}
