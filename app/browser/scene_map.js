// A Leaflet map in scene pixels (x right, y down), and canvases of shapes over it.

import * as L from "../leaflet/leaflet-src.esm.js";
import { address, element, post } from "./dom.js";
import { ground, meets } from "./geometry/shapes.js";

/** In screen pixels. */
export const CLICK_SLIP = 6;
const SHAPES_PER_PATH = 64;
// Kept between paints, since fresh memory of a canvas's size costs more than painting on it.
const spare = { canvases: {}, image: new ImageData(1, 1) };

// A click with a slip of the hand is still a click, and no pan.
L.Draggable.mergeOptions({ clickTolerance: CLICK_SLIP });

export const toLatLng = ([x, y]) => L.latLng(y, x);
export const toPoint = ({ lat, lng }) => [lng, lat];
export const toBounds = (box) => L.latLngBounds(toLatLng(box), toLatLng(box.slice(2)));

/** Slide a map without events, which spares it a repaint. Leaflet has no public way. */
export function panSilently(map, offset) {
  map._rawPanBy(offset);
}

/** A map of the scene's imagery. It gains `whole`, the scene's bounds, and `visibleBox()`. */
export function createMap(container, scene) {
  const aspect = (ground.aspect = scene.aspect);
  const minZoom = Math.min(-Math.ceil(Math.log2(Math.max(scene.width, scene.height) / 256)), 0);
  const maxZoom = Math.ceil(Math.log2(scene.gsd / 0.012));
  const map = L.map(container, {
    crs: L.Util.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, aspect, 0) }),
    minZoom,
    maxZoom,
    zoomSnap: 0,
    wheelPxPerZoomLevel: 90,
    zoomAnimation: false,
    fadeAnimation: false,
    doubleClickZoom: false,
    boxZoom: false,
    keyboard: false,
  });
  map.attributionControl.setPrefix(false).addAttribution(element("span", {}, scene.credit).outerHTML);
  map.whole = toBounds([0, 0, scene.width, scene.height]);
  L.tileLayer(address(`api/scenes/${scene.id}/tiles/{z}/{x}/{y}?v={version}`), {
    version: scene.version,
    tileSize: L.point(256, 256 * aspect),
    bounds: map.whole,
    minZoom,
    maxZoom,
  }).addTo(map);
  map.visibleBox = () => [...toPoint(map.getBounds().getSouthWest()), ...toPoint(map.getBounds().getNorthEast())];
  container.style.setProperty("--aspect", aspect);
  let reporting;
  map.on("moveend", () => {
    const box = map.visibleBox();
    clearTimeout(reporting);
    reporting = setTimeout(() => post(`api/scenes/${scene.id}/view`, box).catch(() => {}), 200);
  });
  const resizing = new ResizeObserver(() => map.invalidateSize());
  resizing.observe(container);
  map.on("unload", () => resizing.disconnect());
  return map;
}

/** A canvas a little larger than the view. It slides with a pan, and is painted when that ends. */
export class ShapeLayer {
  constructor(map, paint, margin = 0.25) {
    Object.assign(this, { map, paint, margin });
    this.canvas = element("canvas", { className: "rt-shapes" });
    this.context = this.canvas.getContext("2d");
    map.getPanes().overlayPane.append(this.canvas);
    map.on("moveend zoom resize", () => this.redraw());
    map.on("unload", () => cancelAnimationFrame(this.frame));
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => this.redrawNow());
  }

  redrawNow() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    const { map, canvas, context } = this;
    const corner = map.getSize().multiplyBy(-this.margin).round();
    const size = map.getSize().subtract(corner.multiplyBy(2));
    const pixels = size.multiplyBy(devicePixelRatio).round();
    if (canvas.width !== pixels.x || canvas.height !== pixels.y) {
      Object.assign(canvas, { width: pixels.x, height: pixels.y });
      Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    }
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint(corner));
    const [left, top] = toPoint(map.containerPointToLatLng(corner));
    const { aspect } = ground;
    const scale = 2 ** map.getZoom();
    const density = scale * devicePixelRatio;
    context.reset();
    context.setTransform(density, 0, 0, density * aspect, -left * density, -top * density * aspect);
    context.lineJoin = "round";
    const painter = new Painter(context, scale, [left, top, left + size.x / scale, top + size.y / scale / aspect]);
    this.paint(painter);
    painter.finish();
  }
}

/** Draws in scene pixels. Widths and radii are screen pixels. */
class Painter {
  constructor(context, scale, view) {
    Object.assign(this, { context, scale, view, specks: [] });
  }

  shapes(shapes, { colour, opacity = 0, width = 1.5, dashed = false, specks = true }) {
    const { context, scale } = this;
    const [speck, small] = [6 / scale, []];
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: width / scale });
    context.setLineDash(dashed ? [6 / scale, 3 / scale] : []);
    let pending = 0;
    const flush = () => {
      context.globalAlpha = opacity;
      if (opacity) context.fill("evenodd");
      context.globalAlpha = 1;
      if (width) context.stroke();
      context.beginPath();
      pending = 0;
    };
    context.beginPath();
    for (const { rings, box } of shapes) {
      if (!meets(box, this.view)) continue;
      if (box[2] - box[0] < speck && box[3] - box[1] < speck) {
        if (specks) small.push(box);
        continue;
      }
      this.trace(rings);
      // Where two shapes of one filled path overlap, the even-odd rule would leave a hole.
      if (opacity || ++pending === SHAPES_PER_PATH) flush();
    }
    flush();
    if (small.length) this.specks.push({ boxes: small, colour: context.fillStyle });
  }

  /** Paint the specks so far, pixel by pixel: a canvas call for each would stall on a city. */
  finish() {
    if (!this.specks.length) return;
    const { a, d, e, f } = this.context.getTransform();
    const { width, height } = this.context.canvas;
    if (spare.image.width !== width || spare.image.height !== height) spare.image = new ImageData(width, height);
    const pixels = new Uint32Array(spare.image.data.buffer).fill(0);
    const least = Math.ceil(devicePixelRatio);
    for (const { boxes, colour } of this.specks.splice(0)) {
      const bytes = Uint8Array.from(`${colour}ff`.match(/\w\w/g), (pair) => parseInt(pair, 16));
      const [packed] = new Uint32Array(bytes.buffer);
      for (const box of boxes) {
        const left = Math.round(box[0] * a + e);
        const top = Math.round(box[1] * d + f);
        const right = Math.min(Math.max(Math.round(box[2] * a + e), left + least), width);
        const bottom = Math.min(Math.max(Math.round(box[3] * d + f), top + least), height);
        for (let y = Math.max(top, 0); y < bottom; y++) {
          for (let x = Math.max(left, 0); x < right; x++) pixels[y * width + x] = packed;
        }
      }
    }
    const dots = this.scratch("specks");
    dots.context.putImageData(spare.image, 0, 0);
    this.combine(dots);
  }

  trace(rings) {
    for (const ring of rings) {
      this.context.moveTo(ring[0], ring[1]);
      for (let i = 2; i < ring.length; i += 2) this.context.lineTo(ring[i], ring[i + 1]);
      this.context.closePath();
    }
  }

  /** An open line through points. */
  line(points, colour = "#fff") {
    const { context, scale } = this;
    Object.assign(context, { strokeStyle: colour, lineWidth: 2 / scale });
    context.setLineDash([]);
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    context.stroke();
  }

  dot([x, y], radius, colour = "#fff") {
    const { context, scale } = this;
    Object.assign(context, { fillStyle: colour, strokeStyle: "#000", lineWidth: 1 / scale });
    context.setLineDash([]);
    context.beginPath();
    context.ellipse(x, y, radius / scale, radius / scale / ground.aspect, 0, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  }

  /** A painter like this one, on the spare canvas of that name, cleared. */
  scratch(name) {
    const { width, height } = this.context.canvas;
    const canvas = (spare.canvases[name] ??= new OffscreenCanvas(width, height));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.reset();
    context.setTransform(this.context.getTransform());
    return new Painter(context, this.scale, this.view);
  }

  /** Give all that is painted so far another colour. */
  tint(colour) {
    const { context } = this;
    const [left, top, right, bottom] = this.view;
    this.finish();
    context.save();
    Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: colour });
    context.fillRect(left, top, right - left, bottom - top);
    context.restore();
    return this;
  }

  /** Lay another painter's canvas over this one, all of it or what lies in the shape `within`. */
  combine(other, { operation = "source-over", opacity = 1, within = null } = {}) {
    const { context } = this;
    other.finish();
    this.finish();
    context.save();
    if (within) {
      context.beginPath();
      this.trace(within.rings);
      context.clip("evenodd");
    }
    context.resetTransform();
    Object.assign(context, { globalCompositeOperation: operation, globalAlpha: opacity });
    context.drawImage(other.context.canvas, 0, 0);
    context.restore();
    return this;
  }
}
