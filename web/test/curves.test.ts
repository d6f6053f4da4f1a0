import assert from "node:assert/strict";
import { test } from "node:test";
import {
  align,
  extent,
  lastPoint,
  latest,
  lonePoints,
  pointAt,
  shifted,
  withLeadIn,
  zoomed,
} from "../src/lib/curves";
import { measuredAlong, ticksOf, whereOf } from "../src/lib/scaling";

const broken = { x: [0, 1, 2, 10, 11], y: [5, 6, null, 7, null] };

test("aligning keeps a gap apart from another curve's point", () => {
  const [xs, first, , , second, low] = align([
    broken,
    { x: [1.5, 2], y: [1, 2], low: [0, 1], high: [3, 4] },
  ]);
  assert.deepEqual(xs, [0, 1, 1.5, 2, 10, 11]);
  assert.deepEqual(first, [5, 6, undefined, null, 7, null]);
  assert.deepEqual(second, [undefined, undefined, 1, 2, undefined, undefined]);
  assert.deepEqual(low?.slice(2, 4), [0, 1]);
  assert.deepEqual(lonePoints(first), [4]);
});

test("nothing is read in a gap or past the ends", () => {
  assert.deepEqual(
    [-1, 0.4, 0.6, 1.9, 2, 9.9, 10, 12].map((x) => pointAt(broken, x)),
    [undefined, 0, 1, 1, undefined, undefined, 3, undefined],
  );
  assert.deepEqual(
    [lastPoint(broken), lastPoint(broken, 5), lastPoint(broken, -1)],
    [3, 1, undefined],
  );
});

test("spans", () => {
  assert.deepEqual(withLeadIn({ x: [3, 5], y: [1, 2] }).x, [1, 3, 5]);
  assert.equal(extent([{ x: [], y: [] }]), undefined);
  assert.deepEqual(extent([{ x: [5], y: [1] }]), { from: 4, to: 6 });
  assert.deepEqual(zoomed({ from: 0, to: 8 }, 0.5, 2), { from: 1, to: 5 });
  assert.deepEqual(shifted({ from: 0, to: 8 }, -0.25), { from: -2, to: 6 });
  assert.deepEqual(latest(extent([broken]), 300, 20_000), { from: 0, to: 20 });
  assert.deepEqual(latest(extent([broken]), 5, 1000), { from: 6, to: 11 });
});

test("a fit is drawn with the measurements on its own line", () => {
  const points = [
    { at: { p: 4, n: 9 }, value: 1 },
    { at: { p: 2, n: 9 }, value: 2, min: 1.5, max: 3 },
    { at: { p: 2, n: 1 }, value: 7 },
  ];
  assert.deepEqual(measuredAlong(points, "p", { n: 9, p: 4 }), {
    x: [2, 4],
    y: [2, 1],
    low: [1.5, 1],
    high: [3, 1],
  });
  assert.equal(whereOf({ n: "1e3", solver: "cg", io: "off" }), "solver=cg,io=off");
  assert.deepEqual(ticksOf([3, 24]).ticks, [3, 6, 12, 24]);
  assert.equal(ticksOf([1, 2 ** 20]).ticks?.length, 7);
  assert.deepEqual([ticksOf([0, 100]), ticksOf([10, 20]), ticksOf([])], [{}, {}, {}]);
});
