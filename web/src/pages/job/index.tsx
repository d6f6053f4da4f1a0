import { useEffect, useState } from "preact/hooks";
import * as api from "../../data/api";
import { useLoad } from "../../data/load";
import type { Finding, View } from "../../data/shapes";
import { change } from "../../data/state";
import {
  bytes,
  count,
  joules,
  moment,
  percent,
  plural,
  ratio,
  seconds,
  share,
  some,
} from "../../lib/format";
import { bucketsOf, duration, ending, findingKey, leftOut, trainingSlices } from "../../lib/job";
import { href, type Route } from "../../lib/route";
import { slicesOf } from "../../lib/words";
import { Badge, Card, Facts, Heading, RawLink, sentence, Show, Stat } from "../../parts/basics";
import { Breakdown } from "../../parts/breakdown";
import { FindingItem } from "../../parts/findings";
import { Icon } from "../../parts/icons";
import { Charts } from "./charts";
import { HeatMap } from "./heat";
import { Attempts, Gpus, Metrics, MpiCalls } from "./tables";

function Head({ view }: { view: View }) {
  const { job } = view;
  return (
    <Heading
      title={job.id}
      up={["Jobs", href(["jobs"])]}
      badge={
        <>
          <Badge state={job.state} />
          <span class="note">{ending(job)}</span>
        </>
      }
      note={
        job.command && (
          <code class="clip" title={job.command}>
            {job.command}
          </code>
        )
      }
    >
      {api.saved ? (
        <button onClick={() => api.download("report.json", api.saved)}>JSON</button>
      ) : (
        <>
          <a class="button" href={href(["traces"], { job: job.id })}>
            Traces
          </a>
          {job.command && (
            <a class="button" href={href(["profiles"], { command: job.command, a: job.id })}>
              Compare
            </a>
          )}
          <RawLink path={api.pathOf(["jobs", job.id])}>JSON</RawLink>
          <RawLink path={api.metricsPath({ job: job.id })}>Prometheus</RawLink>
        </>
      )}
    </Heading>
  );
}

/** Time can be lost with no cause to name, and that must not look like a clean bill of health. */
function NoFindings({ view }: { view: View }) {
  const { state } = view.job;
  const loss =
    (view.goodput?.goodput_percent ?? 100) < 90
      ? trainingSlices(view).find((slice) => slice.key !== "productive")
      : undefined;
  return (
    <section class="card healthy" aria-label="Findings">
      <div class="row">
        {!loss && (state === "completed" || state === "running") && <Icon name="check" />}
        <h2>No findings{state === "running" && " so far"}</h2>
        <span class="note">
          No known cause of lost time stands out
          {view.unchecked.length > 0 && ", among those that could be measured"}.
          {loss && ` The largest loss is ${seconds(loss.seconds)}: ${loss.name.toLowerCase()}.`}
        </span>
      </div>
    </section>
  );
}

function Findings({ view, chosen }: { view: View; chosen?: Finding }) {
  if (view.findings.length === 0) return <NoFindings view={view} />;
  return (
    <Card
      title="Findings"
      note={leftOut(view, "findings") ?? (view.findings.length > 1 && "costliest first")}
    >
      <ol class="findings">
        {view.findings.map((finding) => (
          <FindingItem
            key={findingKey(finding)}
            finding={finding}
            wall={duration(view.job, Date.now())}
            marked={finding === chosen}
          >
            <button
              aria-pressed={finding === chosen}
              onClick={() => change({ finding: finding !== chosen && findingKey(finding) })}
            >
              {finding === chosen ? "Hide evidence" : "Show evidence"}
            </button>
          </FindingItem>
        ))}
      </ol>
    </Card>
  );
}

function Stats({ view }: { view: View }) {
  const { job, goodput, resources, allotted, progress, time } = view;
  const wall = duration(job, Date.now());
  const up = wall === undefined ? undefined : wall - (time.down ?? 0);
  const cores = share(resources.cpu_seconds, up);
  const computing = share(time.compute, resources.wall_seconds);
  const gpuUse = share(resources.gpu_used_seconds, resources.gpu_held_seconds);
  const step = progress.step ?? goodput?.max_productive_step;
  return (
    <div class="stats">
      {goodput?.goodput_percent === undefined ? (
        computing !== undefined && (
          <Stat name="Computing" value={ratio(computing)} fill={computing}>
            of the mean rank's time
          </Stat>
        )
      ) : (
        <Stat
          name={goodput.unknown.length ? "Goodput, at most" : "Goodput"}
          value={percent(goodput.goodput_percent)}
          fill={goodput.goodput_percent / 100}
        >
          {goodput.disruptions !== undefined && plural(goodput.disruptions, "disruption")}
        </Stat>
      )}
      <Stat name="Wall time" value={seconds(wall)}>
        {[
          job.size && plural(job.size, "rank"),
          job.hosts.length && plural(job.hosts.length + (view.left_out["job.hosts"] ?? 0), "host"),
        ]
          .filter(Boolean)
          .join(" on ")}
      </Stat>
      {step !== undefined && (
        <Stat
          name={progress.total_steps ? `Step, of ${count(progress.total_steps)}` : "Step"}
          value={count(step)}
          fill={share(progress.percent, 100)}
        >
          {progress.eta_seconds
            ? `${seconds(progress.eta_seconds)} to go`
            : goodput?.ideal_step_seconds !== undefined &&
              `ideally ${seconds(goodput.ideal_step_seconds)} each`}
        </Stat>
      )}
      {cores !== undefined && (
        <Stat
          name="Cores busy"
          value={cores > 0 && cores < 0.01 ? "<0.01" : count(Number(cores.toFixed(2)))}
          fill={share(cores, allotted.cpus)}
        >
          {allotted.cpus ? `of ${count(allotted.cpus)} allotted` : "on average"}
        </Stat>
      )}
      {resources.peak_rss_bytes !== undefined && (
        <Stat
          name="Peak memory"
          value={bytes(resources.peak_rss_bytes)}
          fill={share(resources.peak_rss_bytes, allotted.memory_bytes)}
        >
          {allotted.memory_bytes ? `of ${bytes(allotted.memory_bytes)} allotted` : "resident"}
        </Stat>
      )}
      {gpuUse !== undefined && (
        <Stat name="GPU use" value={ratio(gpuUse)} fill={gpuUse}>
          {plural(view.gpus.length + (view.left_out.gpus ?? 0), "GPU")}
        </Stat>
      )}
    </div>
  );
}

function Details({ view }: { view: View }) {
  const { job, resources } = view;
  return (
    <Card title="Details">
      {job.command && <pre>{job.command}</pre>}
      <Facts
        items={[
          ["User", job.user],
          ["Started", moment(job.start_time)],
          ["Ended", moment(job.end_time)],
          ["Hosts", some(job.hosts, 8, job.hosts.length + (view.left_out["job.hosts"] ?? 0))],
          ["Hosts that went silent", some(job.missing_hosts, 8)],
          ["Cluster", job.cluster],
          ["Partition", job.partition],
          ["Folder", job.run_dir],
          ["CPU time", seconds(resources.cpu_seconds)],
          ["Read", bytes(resources.read_bytes)],
          ["Written", bytes(resources.written_bytes)],
          ["Energy", joules(resources.energy_joules)],
          ["GPU energy", joules(resources.gpu_energy_joules)],
          [
            "Parameters",
            Object.entries(view.params)
              .map((pair) => pair.join("="))
              .join(", "),
          ],
        ]}
      />
      {view.unchecked.length > 0 && <h3>Not measured</h3>}
      {view.unchecked.map((gap, place) => (
        <div key={place}>
          <p>
            {sentence(gap.what)}
            {gap.why && <span class="note">: {gap.why}</span>}
          </p>
          {gap.command && <pre>{gap.command}</pre>}
        </div>
      ))}
    </Card>
  );
}

function Body({ view, query }: { view: View; query: URLSearchParams }) {
  const chosen = view.findings.find((finding) => findingKey(finding) === query.get("finding"));
  const [training, machine] = [trainingSlices(view), slicesOf(view.time)];
  useEffect(() => {
    if (chosen)
      (
        document.querySelector(".evidence") ?? document.querySelector(".card.marked")
      )?.scrollIntoView({ block: "nearest" });
  }, [query.get("finding")]);
  const breakdowns = (
    <>
      {training.length > 0 && (
        <Card title="Where the time went">
          <Breakdown slices={training} marked={bucketsOf(chosen)} />
        </Card>
      )}
      {machine.length > 0 && (
        <Card
          title={training.length ? "What the processes did" : "Where the time went"}
          note="mean rank"
        >
          <Breakdown slices={machine} marked={bucketsOf(chosen)} />
        </Card>
      )}
    </>
  );
  return (
    <>
      <Head view={view} />
      <Findings view={view} chosen={chosen} />
      <Stats view={view} />
      <Charts view={view} chosen={chosen} breakdowns={breakdowns}>
        {view.ranks.length > 1 && <HeatMap ranks={view.ranks} accused={chosen?.rank} />}
        <Gpus view={view} chosen={chosen} />
        <div class="grid">
          <MpiCalls view={view} />
          <Attempts view={view} />
        </div>
      </Charts>
      <Metrics view={view} />
      <Details view={view} />
    </>
  );
}

export function JobPage({ path, query }: Route) {
  const id = path[1] ?? "";
  // A finished job may go on, as after a requeue.
  const [everyMs, setEveryMs] = useState(2000);
  const loaded = useLoad(api.view(id), { everyMs });
  useEffect(
    () => setEveryMs(loaded.data && loaded.data.job.state !== "running" ? 10_000 : 2000),
    [loaded.data],
  );
  return (
    <>
      {!loaded.data && <Heading title={id} up={["Jobs", href(["jobs"])]} />}
      <Show of={loaded}>{(view) => <Body view={view} query={query} />}</Show>
    </>
  );
}
