import * as api from "../data/api";
import { useLoad } from "../data/load";
import type { Of } from "../data/shape";
import type { overview } from "../data/shapes";
import { count, plural, ratio, seconds, share } from "../lib/format";
import { href } from "../lib/route";
import { slicesOf } from "../lib/words";
import { Card, Empty, Heading, Show, Stat } from "../parts/basics";
import { Breakdown, total } from "../parts/breakdown";
import { JOB } from "../parts/jobs";
import { GpuTable, History, NodeStats } from "../parts/machine";
import { Table } from "../parts/table";
import { timeAsked, TimeBar } from "../parts/traces";
import { JUDGING, NoJobs } from "./jobs";
import { NoProblems, ProblemItem } from "./problems";

type Day = Of<typeof overview>;
const sum = (figures: Record<string, number>) =>
  Object.values(figures).reduce((all, each) => all + each, 0);

function DayStats({ day }: { day: Day }) {
  const { running = 0, failed = 0, killed = 0 } = day.states;
  const productive = day.productive_seconds;
  const goodput =
    productive === undefined ? undefined : share(productive, productive + sum(day.badput_seconds));
  const lost = share(sum(day.lost_seconds), day.wall_seconds);
  return (
    <>
      <Stat name="Running jobs" value={count(running)}>
        {count(sum(day.states))} in the last day
        {failed + killed > 0 && `, ${count(failed + killed)} failed or killed`}
      </Stat>
      {lost !== undefined && (lost > 0 || !day.judging) && (
        <Stat name="Lost to findings" value={seconds(sum(day.lost_seconds))} fill={lost}>
          {ratio(lost)} of a day's job time
        </Stat>
      )}
      {goodput !== undefined && (
        <Stat name="Goodput, last day" value={ratio(goodput)} fill={goodput}>
          of training jobs
        </Stat>
      )}
    </>
  );
}

function LostTime({ day }: { day: Day }) {
  const [causes, buckets] = [slicesOf(day.lost_seconds), slicesOf(day.badput_seconds)];
  if (sum(day.states) === 0)
    return (
      <Empty title="No job ran in the last day">
        Earlier ones are under <a href={href(["jobs"])}>Jobs</a>.
      </Empty>
    );
  if (causes.length + buckets.length === 0)
    return day.judging ? (
      <Empty title="No lost time so far">{JUDGING}</Empty>
    ) : (
      <Empty icon="check" title="No lost time was found">
        None of the last day's {plural(sum(day.states), "job")} has a finding.
      </Empty>
    );
  return (
    <>
      {causes.length > 0 && (
        <>
          <h3 class="note">By cause, {seconds(total(causes))}</h3>
          <Breakdown slices={causes} />
        </>
      )}
      {buckets.length > 0 && (
        <>
          <h3 class="note">Training jobs' time outside kept steps, {seconds(total(buckets))}</h3>
          <Breakdown slices={buckets} />
        </>
      )}
      {day.judging && <p class="note">{JUDGING}</p>}
    </>
  );
}

export function Overview() {
  const tree = useLoad(api.nodes({ limit: 1 }), { everyMs: 2000 });
  const day = useLoad(api.overview());
  const open = useLoad(api.problems({ state: "open", limit: 4 }));
  const latest = useLoad(api.jobs({ limit: 5 }));
  const gpus = useLoad(api.gpus()).data?.gpus ?? [];
  const time = timeAsked(300);
  const own = tree.data?.nodes[0];
  const costliest = day.data?.costliest ?? [];
  return (
    <>
      <Heading
        title="Overview"
        note={
          own && (
            <>
              This machine is <a href={href(["nodes", own.name])}>{own.name}</a>
            </>
          )
        }
      />
      <Show of={tree}>
        {({ total, up }) => (
          <div class="stats">
            {own && <NodeStats node={own} />}
            {total > 1 && (
              <Stat name="Nodes up" value={count(up)}>
                of {count(total)}
              </Stat>
            )}
            {day.data && <DayStats day={day.data} />}
          </div>
        )}
      </Show>
      <div class="grid">
        <Card
          title="Open problems"
          note={open.data?.total ? count(open.data.total) : undefined}
          tools={<a href={href(["problems"])}>All problems</a>}
        >
          <Show of={open}>
            {({ problems }) =>
              problems.length ? (
                <ul>
                  {problems.map((problem) => (
                    <ProblemItem key={problem.id} problem={problem} brief />
                  ))}
                </ul>
              ) : (
                <NoProblems />
              )
            }
          </Show>
        </Card>
        <Card title="Where the last day's lost time went">
          <Show of={day}>{(data) => <LostTime day={data} />}</Show>
        </Card>
      </div>
      {costliest.length > 0 && (
        <Card
          title="Costliest jobs"
          note="last day"
          tools={<a href={href(["jobs"], { sort: "lost" })}>All by lost time</a>}
        >
          <Table
            label="Costliest jobs"
            rows={costliest.slice(0, 5)}
            columns={[JOB.id, JOB.state, JOB.finding, JOB.duration, JOB.lost]}
          />
        </Card>
      )}
      <Card title="Latest jobs" tools={<a href={href(["jobs"])}>All jobs</a>}>
        <Show of={latest}>
          {({ jobs }) =>
            jobs.length ? (
              <Table
                label="Latest jobs"
                rows={jobs}
                columns={[JOB.id, JOB.state, JOB.command, JOB.start, JOB.duration, JOB.goodput]}
              />
            ) : (
              <NoJobs />
            )
          }
        </Show>
      </Card>
      {gpus.length > 0 && (
        <Card title="GPUs">
          <GpuTable rows={gpus} />
        </Card>
      )}
      {time.zoom && <TimeBar zoom={time.zoom} />}
      {own && <History name={own.name} {...time} limit={2} />}
    </>
  );
}
