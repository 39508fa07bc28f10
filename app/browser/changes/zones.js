// Zones over the imagery, each shaded by its total.

import { element } from "../dom.js";
import { contains, shapeOf, sizeOf } from "../geometry/shapes.js";
import { createMap, ShapeLayer, toPoint } from "../scene_map.js";

export class ShadedZones {
  constructor(root, { scene }) {
    const container = element("div", { className: "rt-map" });
    const caption = element("figcaption", { hidden: true });
    root.append(element("figure", {}, container, caption));
    this.zones = [];
    this.map = createMap(container, scene);
    this.layer = new ShapeLayer(this.map, (painter) => {
      for (const zone of this.zones) painter.shapes([zone], { colour: zone.colour, opacity: 0.75, width: 0 });
      painter.shapes(this.zones, { colour: "#ffffff", width: 1.5 });
    });
    this.map.fitBounds(this.map.whole);
    this.map.on("mousemove click", ({ latlng }) => {
      const zone = this.zones.findLast((each) => contains(each, toPoint(latlng)));
      Object.assign(caption, { hidden: !zone, textContent: zone?.label ?? "" });
    });
  }

  update({ zones }) {
    const shapes = zones.map(({ rings, ...facts }) => shapeOf(rings, facts));
    this.zones = shapes.sort((a, b) => sizeOf(b.box) - sizeOf(a.box));
    this.layer.redraw();
  }

  destroy() {
    this.map.remove();
  }
}
