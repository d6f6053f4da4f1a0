import assert from "node:assert/strict";
import { test } from "node:test";
import * as format from "../src/lib/format";
import { inWords, matches, slicesOf } from "../src/lib/words";

test("what is unknown is a dash, never zero", () => {
  for (const each of [
    format.count,
    format.seconds,
    format.bytes,
    format.ratio,
    format.formatOf("n_total", true),
  ])
    for (const value of [null, undefined, NaN, Infinity]) assert.equal(each(value), "–");
  assert.equal(format.share(undefined, 4), undefined);
  assert.equal(format.share(1, 0), undefined);
});

test("rounding carries into the next unit", () => {
  assert.deepEqual(
    [0, 2e-5, 0.025, 5.584, 99.96, 119.7, 3599.6, 7199, 30 * 86400, -90].map(format.seconds),
    ["0 s", "20 µs", "25 ms", "5.58 s", "1m40s", "2m00s", "1h00m", "2h00m", "30d00h", "−90 s"],
  );
  assert.deepEqual([999, 999.6, 85.5e9].map(format.bytes), ["999 B", "1 kB", "85.5 GB"]);
  assert.deepEqual([0, 0.01, 47.64, 99.99, 100].map(format.percent), [
    "0%",
    "<0.1%",
    "47.6%",
    ">99.9%",
    "100%",
  ]);
  assert.deepEqual([1e-7, 1234567, 3e9].map(format.count), ["1.00e-7", "1,234,567", "3 G"]);
});

test("a series' name gives its unit, and its labels do not", () => {
  assert.equal(format.formatOf('read_bytes_total{unit="_seconds"}', true)(2000), "2 kB/s");
  assert.equal(format.formatOf("energy_joules_total", true)(300), "300 W");
  assert.equal(format.formatOf("gpu_utilization_ratio")(0.5), "50%");
  assert.equal(format.formatOf("loss")(2.5), "2.5");
});

test("times", () => {
  assert.deepEqual(
    [1001, 990, 400, undefined].map((time) => format.ago(time, 1e6)),
    ["just now", "10 s ago", "10 min ago", "–"],
  );
  assert.equal(format.moment(1767225661), "2026-01-01 00:01:01");
  assert.equal(format.tick(1767225661.5, 0.5, 4), "00:01:01.5");
  assert.equal(format.tick(1767229200, 3600, 2 * 86400), "01-01 01:00");
});

test("words", () => {
  assert.deepEqual(["gpu_idle_seconds", "small_io", "peak_rss_bytes"].map(inWords), [
    "GPU idle",
    "Small I/O",
    "Peak RSS",
  ]);
  assert.deepEqual(
    slicesOf({ other: 1, custom: 0, wasted_progress: 9, productive: 2, unknown: undefined }).map(
      (slice) => slice.key,
    ),
    ["productive", "wasted_progress", "other"],
  );
  assert.ok(matches("MPI_Send calls", "calls  mpi") && !matches("MPI_Send", "recv"));
  assert.equal(format.some(["a", "b"], 1, 5), "a and 4 more");
});
