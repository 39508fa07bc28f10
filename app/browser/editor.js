// The precise editor: selection, the review queue, and turning intentions into edits.

import { ACTIONS, keyName } from "./actions.js";
import { Panel } from "./panel.js";
import { Pointer } from "./pointer.js";
import { createMap, ShapeLayer, toBounds, toLatLng } from "./scene_map.js";
import { boxShape, centreOf, contains, distance, meets, sizeOf } from "./shapes.js";
import { Store } from "./store.js";

const ALL_ACTIONS = Object.values(ACTIONS).flat();
const SELECT_RESULT = new Set(["duplicate", "merge", "split"]);

export class Editor {
  constructor(root, data) {
    this.root = Object.assign(root, { tabIndex: 0 });
    this.data = data;
    this.selection = new Set();
    this.panel = new Panel(root, this, data.colours);
    this.map = createMap(this.panel.stage, data.scene).fitBounds(toBounds([0, 0, 1, 1]));
    // Two canvases, so that a drag repaints only what moves.
    this.base = new ShapeLayer(this.map, (painter) => this.paint(painter));
    this.top = new ShapeLayer(this.map, (painter) => this.pointer.paint(painter), 0);
    this.store = new Store(data.scene.id, {
      onChange: (shapesChanged) => this.showChange(shapesChanged),
      onResult: (entry, result) => this.showResult(entry, result),
    });
    this.pointer = new Pointer(this);
    root.addEventListener("keydown", (event) => this.press(event));
    this.useTool("select");
    this.focus();
  }

  async update(data) {
    this.data = data;
    await this.store.configure(data);
    if (this.destroyed) return;
    const left = Number(sessionStorage.getItem(`rooftrace-cell:${data.scene.id}`) ?? NaN);
    if (data.lookAt) {
      this.goTo(this.cellAt(data.lookAt.point));
      this.map.panTo(toLatLng(data.lookAt.point), { animate: false });
      this.pick(data.lookAt.point);
    } else if (this.cell === undefined) {
      this.goTo(left < data.ranking.length ? left : (this.openCellAfter(-1) ?? 0));
    }
  }

  destroy() {
    this.destroyed = true;
    this.store.destroy();
    this.map.remove();
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  press(event) {
    const key = keyName(event);
    const action = ALL_ACTIONS.find(({ keys }) => keys.includes(key));
    // Streamlit has keys of its own, such as R and C.
    event.stopPropagation();
    if (!action || event.target !== this.root || this.cell === undefined) return;
    event.preventDefault();
    if (this.pointer.drag) this.pointer.release(false);
    else if (!(event.repeat && key === "Enter")) action.run(this, key);
  }

  // Shapes

  get screenPixel() {
    return 2 ** -this.map.getZoom();
  }

  get selected() {
    return [...this.selection].map((id) => this.store.shapes.get(id)).filter(Boolean);
  }

  near(box) {
    const found = [];
    for (const shape of this.store.shapes.values()) if (meets(shape.box, box)) found.push(shape);
    return found;
  }

  shapeAt(point) {
    const under = this.near([...point, ...point]).filter((shape) => contains(shape, point));
    return under.sort((a, b) => sizeOf(a.box) - sizeOf(b.box))[0];
  }

  select(shapes) {
    this.selection = new Set(shapes.map((shape) => shape.id));
    this.top.redraw();
  }

  pick(point, adding = false) {
    const shape = this.hidden ? undefined : this.shapeAt(point);
    const others = adding ? this.selected.filter((each) => each !== shape) : [];
    this.select(shape && !(adding && this.selection.has(shape.id)) ? [...others, shape] : others);
    if (!shape || !meets(shape.box, this.cellBox(this.cell))) this.setCell(this.cellAt(point));
  }

  withSelection(act) {
    if (this.selected.length) act(this.selected);
    else this.panel.say("Select a shape first: click it, or press N.");
  }

  useTool(name) {
    if (name === "split" && this.selected.length !== 1) return this.panel.say("Select one shape to split.");
    if (name !== "split") this.select([]);
    this.tool = name;
    this.pointer.clicks = [];
    this.panel.showTool(name);
    this.top.redraw();
  }

  // Edits

  send(edit, options) {
    return this.store.send(edit, options);
  }

  draw(points) {
    const preview = (key) => [{ id: `${key}-0`, status: "drawn", rings: [points.flat()] }];
    this.selection = new Set([`${this.send({ kind: "draw", points }, { preview })}-0`]);
  }

  reshape(shapes, seen) {
    const edit = { kind: "reshape", ids: shapes.map((s) => s.id), rings: shapes.map((s) => s.rings) };
    this.send(edit, { seen, preview: () => shapes.map((shape) => ({ ...shape, status: "drawn" })) });
    this.select(shapes);
  }

  split(points) {
    this.send({ kind: "split", ids: [...this.selection], points });
    this.useTool("select");
  }

  judge(kind) {
    this.withSelection((shapes) => {
      const suggested = shapes.filter((shape) => shape.status === "suggested");
      const [changed, status] = kind === "accept" ? [suggested, "accepted"] : [shapes, "rejected"];
      const preview = () => changed.map((shape) => ({ ...shape, status }));
      if (changed.length) this.send({ kind, ids: changed.map((shape) => shape.id) }, { preview });
      if (kind === "accept" || suggested.length) this.nextSuggestion(shapes[0]);
    });
  }

  undo() {
    if (!this.pointer.clicks.pop()) this.send({ kind: "undo" });
    this.top.redraw();
  }

  showResult(entry, { error, clash, changed }) {
    if (clash) {
      const overrule = () => this.send(entry.edit, { seen: null });
      this.panel.say(error, { "Keep theirs": () => this.focus(), "Use mine": () => (overrule(), this.focus()) });
    } else if (error) {
      this.panel.say(error);
    } else if (SELECT_RESULT.has(entry.edit.kind) || (entry.edit.kind === "fit" && this.tool === "fit")) {
      this.select(changed.map((id) => ({ id })));
    }
  }

  // The review queue

  cellBox(cell) {
    const { xs, ys } = this.data.grid;
    const [row, column] = [Math.floor(cell / (xs.length - 1)), cell % (xs.length - 1)];
    return [xs[column], ys[row], xs[column + 1], ys[row + 1]];
  }

  cellAt([x, y]) {
    const { xs, ys } = this.data.grid;
    const passed = (edges, value) => edges.slice(1, -1).filter((edge) => edge <= value).length;
    return passed(ys, y) * (xs.length - 1) + passed(xs, x);
  }

  inCell() {
    return this.near(this.cellBox(this.cell));
  }

  setCell(cell) {
    if (cell === this.cell) return;
    this.cell = cell;
    sessionStorage.setItem(`rooftrace-cell:${this.data.scene.id}`, cell);
    this.base.redraw();
  }

  goTo(cell) {
    this.setCell(cell);
    this.select([]);
    this.map.fitBounds(toBounds(this.cellBox(cell)).pad(0.08), { animate: false });
  }

  openCellAfter(position) {
    const { ranking } = this.data;
    const finishing = this.store.unsaved.filter(({ edit }) => edit.kind === "finish").map(({ edit }) => edit.cell);
    const order = [...ranking.slice(position + 1), ...ranking.slice(0, position + 1)];
    return order.find((cell) => !this.store.done.has(cell) && !finishing.includes(cell));
  }

  nextCell() {
    const cell = this.openCellAfter(this.data.ranking.indexOf(this.cell));
    if (cell === undefined) this.panel.say("Every cell is done. Retrain from the sidebar, or export the buildings.");
    else this.goTo(cell);
  }

  finish() {
    // Finishing accepts what is left, so it must be a cell that the user can see.
    if (!meets(this.cellBox(this.cell), this.map.visibleBox())) return this.goTo(this.cell);
    this.send({ kind: "finish", cell: this.cell });
    this.nextCell();
  }

  /** After a judgement, the nearest one; on the key alone, each in turn from the top. */
  nextSuggestion(judged = null) {
    const waiting = this.inCell().filter((shape) => shape.status === "suggested");
    const rank = ({ box }) => (judged ? distance(centreOf(box), centreOf(judged.box)) : box[1]);
    waiting.sort((a, b) => rank(a) - rank(b));
    const next = waiting[(waiting.findIndex(({ id }) => this.selection.has(id)) + 1) % waiting.length];
    this.select(next ? [next] : []);
    if (!next) this.panel.say("No suggestions are left in this cell. Add any missed roofs, then press Enter.");
    else this.map.panInside(toLatLng(centreOf(next.box)), { padding: [60, 60] });
  }

  // Painting

  toggleHidden() {
    this.hidden = !this.hidden;
    this.showChange(true);
  }

  toggleSnap() {
    this.pointer.snapping = !this.pointer.snapping;
    this.panel.say(`Snapping is ${this.pointer.snapping ? "on" : "off"}.`);
  }

  showChange(shapesChanged) {
    this.panel.showState(this.store, this.data.ranking.length);
    if (shapesChanged) this.base.redraw(), this.top.redraw();
  }

  paint(painter) {
    if (this.hidden || this.cell === undefined) return;
    const { colours } = this.data;
    const done = [...this.store.done].map((cell) => boxShape(this.cellBox(cell)));
    painter.shapes(done, { colour: colours.accepted, opacity: 0.13, width: 0.5 });
    painter.shapes([boxShape(this.cellBox(this.cell))], { colour: "#fff", width: 1.5, dashed: true });
    const visible = this.near(painter.view);
    for (const [status, colour] of Object.entries(colours)) {
      const style = { colour, width: visible.length > 1500 ? 1 : 2, dashed: status === "suggested" && visible.length < 600 };
      painter.shapes(visible.filter((shape) => shape.status === status), style);
    }
  }
}
