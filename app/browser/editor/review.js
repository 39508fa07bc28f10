// Going through the scene cell by cell, in the order that the server gives.

import { boxAround, boxShape, centreOf, distance, within } from "../geometry/shapes.js";
import { toBounds, toLatLng } from "../scene_map.js";

/** Nobody has looked a cell over this soon after the last: that is a double click. */
const LEAST_MS_ON_A_CELL = 600;
const CLEAR_OF_CONTROLS = { paddingTopLeft: [54, 14], paddingBottomRight: [14, 36] };
const TINTED_BELOW_PIXELS = 160;

export class Review {
  constructor(editor) {
    this.editor = editor;
    this.pressedAt = -Infinity;
  }

  boxOf(cell) {
    const { xs, ys } = this.editor.data.grid;
    const columns = xs.length - 1;
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    return [xs[column], ys[row], xs[column + 1], ys[row + 1]];
  }

  cellAt([x, y]) {
    const { xs, ys } = this.editor.data.grid;
    const passed = (edges, value) => edges.slice(1, -1).filter((edge) => edge <= value).length;
    return passed(ys, y) * (xs.length - 1) + passed(xs, x);
  }

  get shapes() {
    return this.editor.near(this.boxOf(this.cell));
  }

  get waiting() {
    return this.shapes.filter((shape) => shape.status === "suggested");
  }

  /** All that marking the cell done vouches for: the cell, and the suggestions that reach into it. */
  get extent() {
    return boxAround([boxShape(this.boxOf(this.cell)), ...this.waiting]);
  }

  /** Make a cell the current one, and leave the view as it is. */
  setCell(cell) {
    if (cell === this.cell) return;
    this.cell = cell;
    this.report();
    this.editor.base.redraw();
  }

  report() {
    this.editor.setStateValue("visit", { cell: this.cell, time: Date.now() });
  }

  goTo(cell) {
    this.setCell(cell);
    this.editor.select([]);
    this.editor.map.fitBounds(toBounds(this.extent), { animate: false, ...CLEAR_OF_CONTROLS });
  }

  /** The first open cell past `position` in the ranking, going round at the end. */
  openCellAfter(position) {
    const { store, data } = this.editor;
    const standing = new Set(store.history.undo.map((step) => step.key));
    const finishing = store.unsaved.filter(({ key, edit }) => edit.kind === "finish" && standing.has(key));
    const closed = new Set([...store.done, ...finishing.map(({ edit }) => edit.cell)]);
    return [...data.ranking.slice(position + 1), ...data.ranking.slice(0, position + 1)].find((cell) => !closed.has(cell));
  }

  next() {
    const cell = this.openCellAfter(this.editor.data.ranking.indexOf(this.cell));
    if (cell === undefined) this.editor.notices.say("Every cell is done. Retrain from the sidebar, or export the buildings.");
    else this.goTo(cell);
  }

  /** Send an edit of the whole cell if the user can see all of it; else show it. Says if it was sent. */
  send(kind) {
    const { editor } = this;
    if (!within(this.extent, editor.map.visibleBox())) {
      this.goTo(this.cell);
      editor.notices.say("This is the whole cell. Look it over, then press again.");
      return false;
    }
    editor.send({ kind, cell: this.cell, suggestions: editor.store.key });
    return true;
  }

  finish() {
    if (performance.now() - this.pressedAt < LEAST_MS_ON_A_CELL || !this.send("finish")) return;
    this.ignoreSecondPress();
    this.next();
  }

  ignoreSecondPress() {
    this.pressedAt = performance.now();
  }

  /** After a judgement, the nearest one; on the key alone, each in turn from the top. */
  nextSuggestion(judged = null) {
    const { editor } = this;
    const rank = ({ box }) => (judged ? distance(centreOf(box), centreOf(judged.box)) : box[1]);
    const waiting = this.waiting.sort((a, b) => rank(a) - rank(b));
    const position = waiting.findIndex(({ id }) => editor.selection.has(id));
    const next = waiting[(position + 1) % waiting.length];
    editor.select(next ? [next] : []);
    if (next) editor.map.panInside(toLatLng(centreOf(next.box)), { padding: [60, 60], animate: false });
    else editor.notices.say("No suggestions are left in this cell. Add any missed roofs, then press Enter.");
  }

  paint(painter) {
    const { store, data } = this.editor;
    const box = this.boxOf(this.cell);
    // A tint shows progress from afar, and would hide roofs from near.
    const isFar = (box[2] - box[0]) * painter.scale < TINTED_BELOW_PIXELS;
    const done = [...store.done].map((cell) => boxShape(this.boxOf(cell)));
    painter.shapes(done, { colour: data.colours.accepted, opacity: isFar ? 0.2 : 0, width: isFar ? 0.5 : 3 });
    painter.shapes([boxShape(box)], { colour: "#fff", width: 1.5, dashed: true });
  }
}
