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
  zoomed,
} from "../src/lib/curves";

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
  assert.equal(extent([{ x: [], y: [] }]), undefined);
  assert.deepEqual(extent([{ x: [5], y: [1] }]), { from: 4, to: 6 });
  assert.deepEqual(zoomed({ from: 0, to: 8 }, 0.5, 2), { from: 1, to: 5 });
  assert.deepEqual(shifted({ from: 0, to: 8 }, -0.25), { from: -2, to: 6 });
  assert.deepEqual(latest([broken], 300, 20_000), { from: 0, to: 20 });
  assert.deepEqual(latest([broken], 5, 1000), { from: 6, to: 11 });
});
