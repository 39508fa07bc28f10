import assert from "node:assert/strict";
import test from "node:test";

import { cellsFor } from "../../../../app/browser/editor/cell_queue.js";

const scene = {
  ranking: [7, 6, 5, 4, 3, 2, 1, 0],
  current: 5,
  author: "first",
  holders: { 4: "second" },
  closing: [3],
  visited: new Set(),
  states: {
    0: { stage: "mapped", mappers: ["first"] },
    1: { stage: "mapped", mappers: ["second"] },
    6: { stage: "sent back", mappers: ["first"] },
  },
};

test("a mapper gets a cell that was sent back first, once, and never one that is held", () => {
  assert.deepEqual(cellsFor("map", scene), [6, 2, 7, 5]);
  assert.deepEqual(cellsFor("map", { ...scene, visited: new Set([6]) }), [2, 7, 6, 5]);
});

test("a validator gets only what others have mapped", () => {
  assert.deepEqual(cellsFor("check", scene), [1]);
});
