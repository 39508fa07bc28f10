// Everything that the editor can be told to do. The keys, the toolbar and the help all come from
// this table. Keys are written as they are typed: "A" is the letter, "Shift+A" is not.

import { shifted, turned } from "./shapes.js";

const DEGREE = Math.PI / 180;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const tool = (name, keys, button, help) => ({ keys, button, help, tool: name, run: (e) => e.useTool(name) });
const onSelection = (kind) => (e) => e.withSelection((shapes) => e.send({ kind, ids: shapes.map((s) => s.id) }));
const onCell = (kind) => (e) => e.send({ kind, cell: e.cell });
const rotate = (degrees) => (e) => e.withSelection((shapes) => e.reshape(turned(shapes, degrees * DEGREE)));

function nudge(editor, key) {
  const [x, y] = ARROWS[key.replace("Shift+", "")];
  const step = editor.screenPixel * (key.startsWith("Shift+") ? 10 : 1);
  if (editor.selected.length) editor.reshape(shifted(editor.selected, x * step, y * step));
  else editor.map.panBy([x * 120, y * 120]);
}

export const ACTIONS = {
  Tools: [
    tool("select", ["V", "Escape"], "Select", "Select; drag a corner, an edge's dot, a shape or its round handle"),
    tool("fit", ["F"], "Fit", "One click on a roof fits a quad"),
    tool("draw", ["D"], "Quad", "Draw with four clicks"),
    tool("rectangle", ["R"], "Rectangle", "Draw with three clicks: a wall, then the depth"),
    tool("split", ["S"], "Split", "Split the selected shape: two clicks across it"),
  ],
  Shapes: [
    { keys: ["A"], button: "Accept", help: "Accept, and go to the next suggestion", run: (e) => e.judge("accept") },
    { keys: ["X", "Delete", "Backspace"], button: "Reject", help: "Reject or delete", run: (e) => e.judge("remove") },
    { keys: ["Q"], button: "Square", help: "Square up", run: onSelection("square") },
    { keys: ["M"], button: "Merge", help: "Merge the selected shapes", run: onSelection("merge") },
    { keys: ["U"], button: "Copy", help: "Duplicate", run: onSelection("duplicate") },
    { keys: ["["], help: "Rotate left", run: rotate(-1) },
    { keys: ["]"], help: "Rotate right", run: rotate(1) },
    {
      keys: Object.keys(ARROWS).flatMap((key) => [key, `Shift+${key}`]),
      shown: "Arrows",
      help: "Nudge (ten times as far with Shift); with no selection, pan",
      run: nudge,
    },
    { keys: [], shown: "Shift+click, Shift+drag", help: "Select many" },
    { keys: ["Ctrl+A"], help: "Select all in the cell", run: (e) => e.select(e.inCell()) },
    { keys: ["Z", "Ctrl+Z"], button: "Undo", help: "Undo", run: (e) => e.undo() },
    { keys: ["Y", "Ctrl+Y", "Ctrl+Shift+Z"], button: "Redo", help: "Redo", run: (e) => e.send({ kind: "redo" }) },
  ],
  Review: [
    { keys: ["N"], help: "Next suggestion in the cell", run: (e) => e.nextSuggestion() },
    { keys: ["Shift+A"], help: "Accept the rest of the cell", run: onCell("accept-rest") },
    { keys: ["Enter"], button: "Cell done", help: "Accept the rest, mark the cell done, go on", run: (e) => e.finish() },
    { keys: ["C"], button: "Next cell", help: "Next open cell, by how much the models disagree", run: (e) => e.nextCell() },
    { keys: ["O"], help: "Reopen the cell", run: onCell("reopen") },
  ],
  View: [
    { keys: ["H"], help: "Hide or show the shapes", run: (e) => e.toggleHidden() },
    { keys: ["G"], help: "Snap to neighbours' corners, on or off", run: (e) => e.toggleSnap() },
    { keys: ["B", "Shift+B"], help: "Brighter, darker", run: (e, key) => e.panel.step("brightness", key === "B" ? 1 : -1) },
    { keys: ["K", "Shift+K"], help: "More, less contrast", run: (e, key) => e.panel.step("contrast", key === "K" ? 1 : -1) },
    { keys: ["+", "=", "-"], shown: "+, -", help: "Zoom", run: (e, key) => e.map.zoomIn(key === "-" ? -0.5 : 0.5) },
    { keys: ["0"], help: "The whole scene", run: (e) => e.map.fitBounds(e.map.whole) },
    { keys: ["?"], button: "?", help: "These keys", run: (e) => e.panel.toggleHelp() },
  ],
};

/** A key event as the table writes it. */
export function keyName({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  // Many layouts need Shift or AltGr to type a symbol at all.
  if (key.length === 1 && !/[a-z]/i.test(key)) return (ctrlKey || metaKey) && !altKey ? `Ctrl+${key}` : key;
  const name = key.length === 1 ? key.toUpperCase() : key;
  return (ctrlKey || metaKey ? "Ctrl+" : "") + (altKey ? "Alt+" : "") + (shiftKey ? "Shift+" : "") + name;
}
