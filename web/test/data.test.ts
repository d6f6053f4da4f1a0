import assert from "node:assert/strict";
import { test } from "node:test";
import * as shapes from "../src/data/shapes";
import { activityTimeline } from "../src/lib/activity";
import { hostOf } from "../src/lib/host";
import {
  findingKey,
  heatRows,
  holdsRank,
  placesOf,
  restartTimes,
  standsOut,
  wholeSpan,
} from "../src/lib/job";
import { href, parseRoute, spanIn } from "../src/lib/route";
import { conditionOf, ruleOf } from "../src/lib/rule";
import { isUsers, labelsOf, labelText } from "../src/lib/series";
import { forest, nodeQuery } from "../src/lib/tree";

const viewOf = (members: object) => shapes.view({ job: { id: "a" }, ...members }, "reply");

test("any id and any series survive a URL", () => {
  for (const text of ["ns/name", "a?b#c", "50% + 1", 'n{a="x&y=z"}', "日本"]) {
    const { path, query } = parseRoute(href(["jobs", text], { series: [text, "b"], off: false }));
    assert.deepEqual(
      [path, query.getAll("series"), query.has("off")],
      [["jobs", text], [text, "b"], false],
    );
  }
  assert.deepEqual(parseRoute("#/jobs/100%").path, ["jobs", "100%"]);
  for (const query of ["from=2&to=1", "from=x&to=1", "to=1", "from=-2&to=-1", "from=1&to=1e300"])
    assert.equal(spanIn(new URLSearchParams(query)), undefined);
});

test("a reply that is wrong says where", () => {
  assert.throws(
    () => viewOf({ ranks: [{ rank: "0" }] }),
    /reply\.ranks\[0\]\.rank is not a number/,
  );
  assert.throws(() => shapes.view([], "reply"), /reply is not an object/);
});

test("what a reply leaves out is empty or undefined, and a null sample stays a gap", () => {
  const view = viewOf({
    traces: {
      loss: {
        points: [
          [1, 2],
          [3, null],
        ],
      },
    },
    goodput: null,
  });
  assert.deepEqual([view.findings, view.time, view.goodput], [[], {}, undefined]);
  assert.deepEqual(view.traces.loss, { x: [1, 3], y: [2, null] });
});

test("a job's axis covers its traces and its timeline", () => {
  const view = viewOf({
    traces: {
      loss: {
        points: [
          [12, 1],
          [30, 1],
        ],
      },
    },
    timeline: { start_time: 10, period_seconds: 2, seconds: { productive: [1, 2] } },
    attempts: [{ start_time: 10 }, { start_time: 20 }],
  });
  assert.deepEqual([wholeSpan(view), restartTimes(view)], [{ from: 10, to: 30 }, [20]]);
});

test("times in the heat map share a scale, and an unknown rank has no colour", () => {
  const { ranks } = viewOf({
    ranks: [
      { rank: 0, last_rank: 39, time: { compute: 100, mpi: 5, io: 0.01 } },
      { rank: 40, time: { compute: 50 }, peak_rss_bytes: 8 },
    ],
  });
  assert.deepEqual(
    heatRows(ranks).map((row) => [row.name, row.values, row.top]),
    [
      ["Compute", [100, 50], 100],
      ["MPI", [5, undefined], 100],
      ["Peak memory", [undefined, 8], 8],
    ],
  );
  assert.deepEqual(
    ranks.map((rank) => holdsRank(rank, 39)),
    [true, false],
  );
});

test("a rank stands out only by an amount that matters", () => {
  const times = [
    [100, 1],
    [100, 1],
    [140, 3],
  ].map(([compute, mpi]) => ({ compute, mpi }));
  const rows = heatRows(viewOf({ ranks: times.map((time, rank) => ({ rank, time })) }).ranks);
  assert.deepEqual(
    rows.map((row) => row.values.filter((value) => standsOut(row, Number(value)))),
    [[140], []],
  );
});

test("a finding's places include rank 0", () => {
  const finding = {
    cause: "straggler",
    series: [],
    rank: 0,
    host: "n1",
    process: { pid: 7, name: "hog" },
  };
  assert.deepEqual(placesOf(finding), ["rank 0", "hog, pid 7", "n1"]);
  assert.equal(findingKey(finding), "straggler.0.n1.7");
});

test("every node is in the tree once, even in a cycle", () => {
  const nodes = [
    { name: "n10", parent: "root", up: false },
    { name: "n2", parent: "root" },
    { name: "root" },
    { name: "orphan", parent: "gone" },
    { name: "x", parent: "y" },
    { name: "y", parent: "x" },
  ];
  const trees = forest(nodes);
  assert.deepEqual(
    trees.map(({ node, size, down }) => [node.name, size, down]),
    [
      ["orphan", 1, 0],
      ["root", 3, 1],
      ["x", 2, 0],
    ],
  );
  assert.deepEqual(
    trees[1]?.children.map(({ node }) => node.name),
    ["n2", "n10"],
  );
});

test("labels", () => {
  assert.deepEqual(
    [...labelsOf('n{a="x\\",b=\\"y",c="\\n"}')],
    [
      ["a", 'x",b="y'],
      ["c", "\n"],
    ],
  );
  assert.deepEqual(['n{mode="user"}', 'n{rank="3"}', "n"].map(labelText), ["user", "rank 3", "n"]);
  assert.deepEqual(
    ["loss", "performance_score", "jobmeter_rss_bytes", "goodput_time{}"].map(isUsers),
    [true, true, false, false],
  );
});

test("a member's GPUs and scrapes come from its series", () => {
  const { gpus, scrapes } = hostOf(`# TYPE jobmeter_gpu_info gauge
jobmeter_gpu_info{gpu="1",name="H100 {x} y",uuid="U"} 1
jobmeter_gpu_power_watts{gpu="1",uuid="U"} NaN
jobmeter_gpu_process_memory_bytes{gpu="1",pid="9",process="python",uuid="U"} 2e9
jobmeter_scrape_up{scrape_target="http://a"} 0
`);
  const [gpu] = gpus;
  assert.deepEqual([gpu?.name, gpu?.index, gpu?.power_watts], ["H100 {x} y", 1, undefined]);
  assert.deepEqual(
    gpu?.processes.map((each) => [each.pid, each.name, each.memory_bytes]),
    [[9, "python", 2e9]],
  );
  assert.deepEqual(
    scrapes.map((each) => [each.url, Boolean(each.error)]),
    [["http://a", true]],
  );
});

test("a form becomes a rule", () => {
  const fields = {
    name: " A ",
    series: "n",
    rate: "rate",
    comparison: "below",
    threshold: "0",
    job: "",
    samples: "many",
  };
  assert.deepEqual(ruleOf(new Map(Object.entries(fields))), {
    name: "A",
    series: "n",
    rate: true,
    below: 0,
    samples: "many",
  });
  assert.equal(conditionOf({ name: "A", series: "n", rate: true, below: 0 }), "rate(n) < 0");
});

test("a search for nodes is narrowed by the daemon", () => {
  assert.deepEqual(nodeQuery(" Down  gpu-7 "), { state: "down", q: "gpu-7" });
  assert.deepEqual(nodeQuery("backup"), { state: undefined, q: "backup" });
});

test("a job with no steps gets a timeline of its mean rank, with its gaps", () => {
  const trace = (...rates: (number | null)[]) => ({ points: rates.map((y, x) => [x, y]) });
  const timeline = activityTimeline(
    viewOf({
      ranks: [{ rank: 0, last_rank: 3 }],
      traces: {
        jobmeter_cpu_seconds_total: trace(4, 4, 2, 16, null, 0),
        jobmeter_cpu_wait_seconds_total: trace(0, 0, 2, 0, null, 0),
        jobmeter_mpi_seconds_total: trace(1, 1, 2, 0, null, 1),
      },
    }),
  );
  assert.ok(timeline);
  const at = (x: number) =>
    Object.values(timeline.seconds).map((row) =>
      Math.round((100 * (row[x * 80] ?? NaN)) / timeline.period_seconds),
    );
  assert.deepEqual(Object.keys(timeline.seconds), ["compute", "mpi", "cpu_wait", "idle"]);
  assert.deepEqual([0.5, 1.5, 2.5, 4.5].map(at), [
    [75, 25, 0, 0],
    [25, 50, 25, 0],
    [100, 0, 0, 0],
    [0, 0, 0, 0],
  ]);
  assert.equal(activityTimeline(viewOf({})), undefined);
});
