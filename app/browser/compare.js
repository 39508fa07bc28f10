// Two panes that move together. The server sends a letter for each shape; see overlay.py.

import { element } from "./dom.js";
import { contains, shapeOf, sizeOf } from "./geometry/shapes.js";
import { fetchShapes } from "./published.js";
import { createMap, panSilently, ShapeLayer, toPoint } from "./scene_map.js";

const [HIDDEN, TP, FP, FN, PLAIN, DISPUTED] = "-tfnod";
const lastViews = new Map();

export class Compare {
  constructor(root, { scene }) {
    const containers = [0, 1].map(() => element("div", { className: "rt-map" }));
    root.append(...containers);
    this.panes = containers.map((container, index) => {
      const pane = { map: createMap(container, scene), groups: null };
      pane.layer = new ShapeLayer(pane.map, (painter) => pane.groups && this.paint(painter, pane));
      pane.map.on("click", ({ latlng }) => {
        const point = toPoint(latlng);
        const error = this.errorAt(pane, point);
        if (error) this.setStateValue("clicked", { pane: index, point, ...error, time: Date.now() });
      });
      pane.map.on("mousemove", ({ latlng }) => {
        if (!this.moving) container.style.cursor = this.errorAt(pane, toPoint(latlng)) ? "pointer" : "";
      });
      return pane;
    });
    const [left, right] = this.panes.map((pane) => pane.map);
    // A long strip, shown whole, is too small to judge.
    const isStrip = Math.max(scene.width, scene.height) > 2.5 * Math.min(scene.width, scene.height);
    for (const map of [left, right]) {
      if (lastViews.has(scene.id)) map.setView(...lastViews.get(scene.id));
      else map.setView(map.whole.getCenter(), map.getBoundsZoom(map.whole, isStrip));
    }
    this.follow(left, right, scene.id);
    this.follow(right, left, scene.id);
  }

  follow(leader, follower, sceneId) {
    leader.on("dragstart", () => (this.moving = true));
    leader.on("move moveend", ({ type }) => {
      if (this.following) return;
      this.following = true;
      const [centre, zoom] = [leader.getCenter(), leader.getZoom()];
      if (zoom !== follower.getZoom()) follower.setView(centre, zoom, { animate: false });
      else panSilently(follower, follower.project(centre).subtract(follower.project(follower.getCenter())).round());
      if (type === "moveend") {
        follower.fire("moveend");
        this.moving = false;
        lastViews.set(sceneId, [centre, zoom]);
      }
      this.following = false;
    });
  }

  async update(data, setStateValue) {
    this.setStateValue = setStateValue;
    this.wanted = data;
    const [truth, ...found] = await Promise.all([data.truth, ...data.panes.map((p) => p.shapes)].map(fetchShapes));
    if (this.wanted !== data) return;
    this.data = data;
    this.panes.forEach((pane, index) => {
      const letters = data.panes[index];
      const style = JSON.stringify({ ...data, panes: letters.shapes });
      if (style !== pane.style) pane.layer.redraw();
      pane.style = style;
      const same = Object.keys(letters).every((key) => letters[key] === pane.letters?.[key]);
      if (same && truth === pane.truth) return;
      Object.assign(pane, { letters, truth });
      pane.groups = Object.fromEntries([HIDDEN, TP, FP, FN, PLAIN, DISPUTED].map((letter) => [letter, []]));
      found[index].forEach((shape, i) => pane.groups[letters.found[i]].push(shape));
      truth.forEach((shape, i) => pane.groups[letters.truth[i]].push(shape));
      pane.layer.redraw();
    });
  }

  /** The box of the error that is painted topmost at a point, and whether it is a missed label. */
  errorAt({ groups }, point) {
    for (const letter of groups ? [FP, DISPUTED, FN] : []) {
      const under = groups[letter].filter((shape) => contains(shape, point));
      const [smallest] = under.sort((a, b) => sizeOf(a.box) - sizeOf(b.box));
      if (smallest) return { box: smallest.box, isLabel: letter === FN };
    }
    return null;
  }

  paint(painter, pane) {
    const { palette, opacity, perPixel, complete } = this.data;
    const area = shapeOf(complete);
    painter.shapes([area], { colour: "#fff", width: 1, dashed: true });
    if (perPixel && complete.length) this.paintPixels(painter, pane, area);
    const letters = perPixel ? [PLAIN, DISPUTED] : [FN, PLAIN, DISPUTED, TP, FP];
    // Opaque first, or red over yellow would blend into a colour that the legend lacks.
    const fills = painter.scratch("found");
    for (const letter of letters.filter((each) => each !== PLAIN)) {
      fills.shapes(pane.groups[letter], { colour: palette[letter], opacity: 1, width: 0, specks: false });
    }
    painter.combine(fills, { opacity });
    for (const letter of letters) painter.shapes(pane.groups[letter], { colour: palette[letter] });
  }

  paintPixels(painter, { groups, truth }, area) {
    const { palette, opacity } = this.data;
    const [found, verdicts] = [painter.scratch("found"), painter.scratch("truth")];
    for (const letter of [TP, FP, PLAIN, DISPUTED]) {
      found.shapes(groups[letter], { colour: palette[FP], opacity: 1, width: 0 });
    }
    verdicts.shapes(truth, { colour: palette[TP], opacity: 1, width: 0 });
    found.combine(verdicts, { operation: "source-atop" });
    painter.combine(verdicts.tint(palette[FN]).combine(found), { opacity, within: area });
  }

  destroy() {
    this.wanted = null;
    for (const { map } of this.panes) map.remove();
  }
}
