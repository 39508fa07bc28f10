// Under each of Compare's panes, its errors as thumbnails, worst first.
// The results come to this view, which hands them to the panes: those open first, without waiting.

import { DISPUTED, FN, FP, openPanes } from "./compare.js";
import { address, element } from "./dom.js";
import { centreOf } from "./geometry/shapes.js";

const NAMES = { [FP]: "False", [FN]: "Missed", [DISPUTED]: "Disputed" };
const SVG = "http://www.w3.org/2000/svg";
const THUMBNAILS_AT_ONCE = 12;
const LEAST_METRES_SHOWN = 12;

export class ErrorBrowser {
  constructor(root, { scene }) {
    this.scene = scene;
    this.strips = [0, 1].map((side) => new Strip(scene, side));
    root.append(...this.strips.map((strip) => strip.root));
    this.refresh = this.refresh.bind(this);
    openPanes.addEventListener("change", this.refresh);
  }

  update(data, setStateValue) {
    Object.assign(this, { data, setStateValue });
    return this.refresh();
  }

  async refresh() {
    const { data } = this;
    const { view } = openPanes;
    if (view?.sceneId !== this.scene.id) return;
    await view.show(data, this.setStateValue);
    if (view.data === data) this.strips.forEach((strip) => strip.show(view));
  }

  destroy() {
    openPanes.removeEventListener("change", this.refresh);
    for (const strip of this.strips) strip.ending.disconnect();
  }
}

class Strip {
  constructor(scene, side) {
    Object.assign(this, { scene, side, errors: [], chosen: null });
    this.kinds = element("select", { ariaLabel: "Which errors", onchange: () => this.list() });
    this.opener = element("button", { hidden: true, onclick: () => this.view.open(side, this.chosen) }, "Correct it");
    this.row = element("div", { className: "rt-thumbnails", onkeydown: (event) => this.step(event) });
    this.root = element("section", {}, element("header", {}, this.kinds, this.opener), this.row);
    // More are added whenever the last one scrolls into sight.
    this.ending = new IntersectionObserver(([last]) => last.isIntersecting && this.extend());
  }

  show(view) {
    const { groups } = view.panes[this.side];
    const { palette, panes } = view.data;
    const { finished } = panes[this.side];
    const style = JSON.stringify([palette, finished]);
    if (view === this.view && groups === this.groups && style === this.style) return;
    Object.assign(this, { view, groups, palette, finished, style });
    const present = finished ? Object.keys(NAMES).filter((letter) => groups[letter].length) : [];
    const judged = present.filter((letter) => letter !== DISPUTED).join("");
    const choices = present.map((letter) => [NAMES[letter], letter]);
    if (judged.length > 1) choices.unshift(["False and missed", judged]);
    const wanted = this.kinds.value;
    this.kinds.replaceChildren(
      ...choices.map(([name, value]) => element("option", { value, selected: value === wanted }, `${name}, worst first`)),
    );
    this.kinds.hidden = !choices.length;
    this.list();
  }

  /** The worst error is the one that gets most ground wrong. */
  list() {
    this.errors = [...this.kinds.value]
      .flatMap((letter) => this.groups[letter].map((shape) => ({ shape, letter, area: areaIn(this.scene, shape) })))
      .sort((first, second) => second.area - first.area);
    this.chosen = null;
    this.opener.hidden = true;
    this.row.replaceChildren();
    if (this.errors.length) this.extend();
    else if (this.finished) this.row.append(element("p", {}, "No errors to show."));
  }

  extend() {
    const count = this.row.children.length;
    const more = this.errors.slice(count, count + THUMBNAILS_AT_ONCE);
    this.ending.disconnect();
    if (!more.length) return;
    this.row.append(...more.map((error, index) => this.thumbnail(error, count + index === 0)));
    this.ending.observe(this.row.lastChild);
  }

  thumbnail(error, isFirst) {
    const { shape, letter, area } = error;
    const { id, version, pixelWidth, aspect, scaleIsGuessed } = this.scene;
    const [x, y] = centreOf(shape.box);
    const longest = Math.max(shape.box[2] - shape.box[0], (shape.box[3] - shape.box[1]) * aspect);
    const reach = Math.max(0.65 * longest, LEAST_METRES_SHOWN / 2 / pixelWidth, 4);
    const box = [x - reach, y - reach / aspect, x + reach, y + reach / aspect].map(Math.round);
    const src = address(`api/scenes/${id}/thumbnail?box=${box}&v=${version}`);
    const size = `${scaleIsGuessed ? "about " : ""}${Math.round(area * pixelWidth ** 2 * aspect)} m²`;
    const title = `${NAMES[letter]}, ${size}`;
    const button = element(
      "button",
      { title, ariaLabel: title, tabIndex: isFirst ? 0 : -1, ondblclick: () => this.view.open(this.side, error) },
      element("img", { loading: "lazy", src, alt: "" }),
      outlineOf(shape, box, this.palette[letter]),
      element("span", {}, NAMES[letter]),
    );
    button.onclick = () => this.choose(error, button);
    return button;
  }

  choose(error, button) {
    for (const each of this.row.children) {
      each.ariaPressed = each === button;
      each.tabIndex = each === button ? 0 : -1;
    }
    this.chosen = error;
    this.opener.hidden = false;
    this.view.zoomTo(error.shape);
  }

  step(event) {
    const next = { ArrowLeft: event.target.previousSibling, ArrowRight: event.target.nextSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  }
}

/** In square pixels. Courtyards count and the scene's edge cuts roughly: near enough for an order. */
function areaIn({ width, height }, { rings: [ring] }) {
  const at = (i) => Math.min(Math.max(ring[i], 0), i % 2 ? height : width);
  let twice = 0;
  for (let i = 0, j = ring.length - 2; i < ring.length; j = i, i += 2) twice += at(j) * at(i + 1) - at(i) * at(j + 1);
  return Math.abs(twice) / 2;
}

function outlineOf({ rings }, [left, top, right, bottom], colour) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  svg.setAttribute("preserveAspectRatio", "none");
  path.setAttribute("d", rings.map((ring) => `M${ring.join(" ")}Z`).join(""));
  path.setAttribute("stroke", colour);
  svg.append(path);
  return svg;
}
