import assert from "node:assert/strict";
import { test } from "node:test";

import { historyAfter } from "../../../../app/browser/editor/history.js";

const SAVED = { undo: [{ key: "saved" }], redo: [{ key: "undone" }] };

function keysAfter(...entries) {
  const { undo, redo } = historyAfter(SAVED, entries, { draw: "drawing" });
  return [undo, redo].map((steps) => steps.map(({ key }) => key));
}

test("an unsent edit is the next to undo, and the saved one comes after it", () => {
  const draw = { key: "new", edit: { kind: "draw" } };
  const [undo, redo] = ["undo", "redo"].map((kind) => ({ key: kind, edit: { kind, target: "new" } }));
  assert.deepEqual(keysAfter(draw), [["saved", "new"], []]);
  assert.deepEqual(keysAfter(draw, undo), [["saved"], ["new"]]);
  assert.deepEqual(keysAfter(draw, undo, redo), [["saved", "new"], []]);
});

test("an edit that the server has already listed counts once", () => {
  assert.deepEqual(keysAfter({ key: "saved", edit: { kind: "draw" } }), [["saved"], ["undone"]]);
});
