// The editor's mouse, pen and touch. It tells clicks from drags, and hands both to the tool in use.

import { distance } from "../geometry/shapes.js";
import { CLICK_SLIP, toPoint } from "../scene_map.js";

/** A drag without Shift starts sooner than a pan, for small corrections. */
const DRAG_STARTS_AT = 3;

export class Pointer {
  constructor(editor) {
    this.editor = editor;
    this.container = editor.map.getContainer();
    // Capturing, to take a drag before Leaflet turns it into a pan.
    this.container.addEventListener("pointerdown", (event) => this.press(event), true);
    this.container.addEventListener("pointermove", (event) => this.move(event));
    this.container.addEventListener("pointerup", () => this.release(true));
    this.container.addEventListener("pointercancel", () => this.release(false));
    editor.map.on("click", ({ originalEvent }) => this.click(originalEvent));
  }

  pointOf(event) {
    return toPoint(this.editor.map.mouseEventToLatLng(event));
  }

  press(event) {
    const { editor } = this;
    editor.focus();
    this.release(false); // A second finger means a pinch.
    this.dragged = false;
    const isOnMap = event.isPrimary && event.button === 0 && !event.target.closest(".leaflet-control");
    if (!isOnMap || !editor.ready || editor.settings.hidden) return;
    this.from = this.pointOf(event);
    this.slip = event.shiftKey || editor.toolName !== "select" ? CLICK_SLIP : DRAG_STARTS_AT;
    this.drag = editor.tool.startDrag?.(this.from, event);
    if (this.drag) editor.map.dragging.disable();
  }

  move(event) {
    const { editor, drag } = this;
    const point = this.pointOf(event);
    editor.panel.showPlace(point);
    if (drag && (this.dragged || distance(this.from, point) > this.slip * editor.screenPixel)) {
      if (!this.dragged) this.container.setPointerCapture(event.pointerId);
      this.dragged = true;
      drag.move(point);
    } else if (!event.buttons) {
      this.container.style.cursor = editor.settings.hidden ? "" : editor.tool.hover(point, event);
    }
    editor.top.redraw();
  }

  /** End the drag, if there is one. Unless `keep`, nothing comes of it. */
  release(keep) {
    const { editor, drag } = this;
    if (!drag) return;
    this.drag = null;
    editor.map.dragging.enable();
    if (keep && this.dragged) drag.end();
    editor.top.redraw();
  }

  click(event) {
    const { editor } = this;
    if (this.dragged || !editor.ready || editor.revealShapes()) return;
    editor.tool.click(this.pointOf(event), event);
    editor.top.redraw();
  }

  paint(painter) {
    const { editor } = this;
    if (this.drag && this.dragged) return this.drag.paint(painter);
    painter.shapes(editor.selected, { colour: "#fff", width: 2.5 });
    editor.tool.paint?.(painter);
  }
}
