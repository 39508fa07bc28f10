// The editor's mouse, pen and touch: picking, dragging, and collecting the clicks of a tool.

import { toPoint } from "./scene_map.js";
import * as shapes from "./shapes.js";

const REACH = 8;
const DRAG_STARTS_AT = 3;
const ROTATE_HANDLE_GAP = 22;
const MOST_WITH_HANDLES = 30;
const CLICKS = { fit: 1, split: 2, rectangle: 3, draw: 4 };

export class Pointer {
  constructor(editor) {
    this.editor = editor;
    /** The clicks so far of the tool in use. */
    this.clicks = [];
    this.snapping = true;
    const container = editor.map.getContainer();
    // Capturing, to take a drag before Leaflet turns it into a pan.
    container.addEventListener("pointerdown", (event) => this.press(event), true);
    container.addEventListener("pointermove", (event) => this.move(event));
    container.addEventListener("pointerup", () => this.release(true));
    container.addEventListener("pointercancel", () => this.release(false));
    editor.map.on("click", ({ originalEvent }) => this.click(originalEvent));
  }

  get reach() {
    return REACH * this.editor.screenPixel;
  }

  pointOf(event) {
    return toPoint(this.editor.map.mouseEventToLatLng(event));
  }

  /** The nearest corner of another shape within reach, or else the point itself. */
  snap(point, except = null) {
    const near = this.snapping ? this.editor.near(shapes.around(point, this.reach)) : [];
    const corners = near.filter((shape) => shape.id !== except).flatMap((s) => s.rings.flatMap(shapes.cornersOf));
    return this.nearest(corners.map((at) => ({ at })), point)?.at ?? point;
  }

  nearest(candidates, point) {
    const gap = ({ at }) => shapes.distance(at, point);
    return candidates.filter((each) => gap(each) <= this.reach).sort((a, b) => gap(a) - gap(b))[0];
  }

  /** What can be dragged: each has a place `at`, and `apply(from, to)` gives the changed shapes. */
  handles() {
    const { selected } = this.editor;
    if (!selected.length) return this.hovered ? this.cornerHandles(this.hovered) : [];
    const box = shapes.boxAround(selected);
    const [x, y] = shapes.centreOf(box);
    const bearing = (point) => shapes.bearing([x, y], point);
    const rotation = {
      kind: "rotate",
      at: [x, box[1] - ROTATE_HANDLE_GAP * this.editor.screenPixel],
      apply: (from, to) => shapes.turned(selected, bearing(to) - bearing(from)),
    };
    const few = selected.length <= MOST_WITH_HANDLES ? selected : [];
    return [...few.flatMap((shape) => [...this.cornerHandles(shape), ...this.edgeHandles(shape)]), rotation];
  }

  cornerHandles(shape) {
    return shape.rings.flatMap((ring, r) =>
      shapes.cornersOf(ring).map((at, c) => ({
        kind: "corner",
        at,
        apply: (from, to) => {
          const target = this.snap([at[0] + to[0] - from[0], at[1] + to[1] - from[1]], shape.id);
          return [shapes.moved(shape, (corner, i, j) => (i === r && j === c ? target : corner))];
        },
      })),
    );
  }

  edgeHandles(shape) {
    return shape.rings.flatMap((ring, r) =>
      shapes.cornersOf(ring).map((a, c, corners) => {
        const next = (c + 1) % corners.length;
        const b = corners[next];
        const apply = (from, to) => {
          const [dx, dy] = shapes.stepAcross(a, b, from, to);
          return [shapes.moved(shape, ([x, y], i, j) => (i === r && (j === c || j === next) ? [x + dx, y + dy] : [x, y]))];
        };
        return { kind: "edge", at: shapes.centreOf([...a, ...b]), apply };
      }),
    );
  }

  press(event) {
    const { editor } = this;
    editor.focus();
    this.dragged = false;
    if (editor.tool !== "select" || editor.hidden || event.button !== 0 || event.target.closest(".leaflet-control")) return;
    const from = this.pointOf(event);
    const { selected } = editor;
    const onBody = selected.some((shape) => shapes.contains(shape, from));
    const slide = (_, to) => shapes.shifted(selected, to[0] - from[0], to[1] - from[1]);
    const apply = event.shiftKey ? null : (this.nearest(this.handles(), from)?.apply ?? (onBody && slide));
    if (!apply && !event.shiftKey) return;
    this.drag = { from, apply, seen: editor.store.revision };
    editor.map.dragging.disable();
  }

  move(event) {
    const { editor, drag } = this;
    this.at = this.pointOf(event);
    if (drag && (this.dragged || shapes.distance(drag.from, this.at) > DRAG_STARTS_AT * editor.screenPixel)) {
      if (drag.apply) drag.changed = drag.apply(drag.from, this.at);
      else drag.box = shapes.shapeOf([[...drag.from, ...this.at]]).box;
      if (!this.dragged) editor.map.getContainer().setPointerCapture(event.pointerId);
      this.dragged = true;
    } else if (!event.buttons) {
      // Stay with a shape while over one of its corners, half of which lie outside it.
      const onHandle = this.hovered && this.nearest(this.cornerHandles(this.hovered), this.at);
      const id = editor.tool !== "select" ? null : (onHandle ? this.hovered : editor.shapeAt(this.at))?.id;
      this.hoveredId = id;
    }
    editor.top.redraw();
  }

  get hovered() {
    return this.editor.store.shapes.get(this.hoveredId);
  }

  release(keep) {
    const { editor, drag } = this;
    if (!drag) return;
    this.drag = null;
    editor.map.dragging.enable();
    if (keep && drag.changed) editor.reshape(drag.changed, drag.seen);
    if (keep && drag.box) editor.select([...editor.selected, ...editor.near(drag.box)]);
    editor.top.redraw();
  }

  click(event) {
    const { editor } = this;
    const point = this.pointOf(event);
    if (this.dragged) return;
    if (editor.tool === "select") return editor.pick(point, event.shiftKey);
    this.clicks.push(this.placed(point));
    if (this.clicks.length === CLICKS[editor.tool]) {
      const points = this.outline(this.clicks.splice(0));
      if (editor.tool === "fit") editor.send({ kind: "fit", points });
      else if (editor.tool === "split") editor.split(points);
      else editor.draw(points);
    }
    editor.top.redraw();
  }

  placed(point) {
    return ["draw", "rectangle"].includes(this.editor.tool) ? this.snap(point) : point;
  }

  outline(points) {
    return this.editor.tool === "rectangle" && points.length === 3 ? shapes.rectangle(...points) : points;
  }

  paint(painter) {
    const { editor, drag } = this;
    const white = { colour: "#fff", width: 2.5 };
    if (editor.hidden) return;
    if (this.hovered && !drag) painter.shapes([this.hovered], { colour: "#fff", opacity: 0.12, width: 0 });
    painter.shapes(drag?.changed ?? editor.selected, { ...white, opacity: 0.1 });
    if (drag?.box) painter.shapes([shapes.boxShape(drag.box)], { colour: "#fff", dashed: true });
    if (editor.tool === "select" && !drag?.changed) {
      const radii = { corner: 4.5, edge: 3, rotate: 6 };
      for (const { at, kind } of this.handles()) painter.dot(at, radii[kind], kind === "rotate" ? "#fde047" : "#fff");
    } else if (editor.tool !== "select" && this.at) {
      const points = this.outline([...this.clicks, this.placed(this.at)]);
      if (points.length > 1) painter.shapes([shapes.shapeOf([points.flat()])], white);
      for (const point of points) painter.dot(point, 3);
    }
  }
}
