// Before and after in linked panes, one change at a time, from the surest down.

import { address, element } from "../dom.js";
import { boxAround, contains, grown, shapeOf } from "../geometry/shapes.js";
import { linkMaps } from "../linked_maps.js";
import { fetchShapes } from "../published.js";
import { createMap, ShapeLayer, toBounds, toPoint } from "../scene_map.js";
import { Decisions } from "./decisions.js";

const KINDS = ["new", "demolished", "extended"];
const TAKES_KEYS = "input, textarea, select, [role=dialog] *, [role=listbox] *";
const CONTEXT_METRES = 18;
const MOST_TAGS = 6;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const squareMetres = (area) => `${Math.round(area).toLocaleString("en")} m²`;

export class ChangeReview {
  constructor(root) {
    this.root = root;
  }

  update(data) {
    if (this.review?.data.comparison !== data.comparison) {
      this.destroy();
      this.review = new Review(this.root, data);
    }
    this.review.decisions.author = data.author;
  }

  destroy() {
    this.review?.destroy();
    this.root.replaceChildren();
  }
}

class Review {
  constructor(root, data) {
    Object.assign(this, { data, changes: [], current: null, history: [], hidden: new Set(), others: {} });
    this.decisions = new Decisions(data.comparison, () => this.show());
    this.decisions.author = data.author;
    this.actions = [
      { name: "Previous", key: "ArrowLeft", hint: "←", repeats: true, run: () => this.step(-1) },
      { name: "Next", key: "ArrowRight", hint: "→", repeats: true, run: () => this.step(1) },
      { name: "Confirm", key: "a", hint: "A", run: () => this.decide("confirmed") },
      { name: "Dismiss", key: "x", hint: "X", run: () => this.decide("dismissed") },
      { name: "Undo", key: "z", hint: "Z", run: () => this.undo() },
      { name: "Whole scene", key: "0", hint: "0", repeats: true, run: () => this.showWhole() },
    ];
    this.build(root);
    this.listening = new AbortController();
    addEventListener("keydown", (event) => this.press(event), { capture: true, signal: this.listening.signal });
    this.load();
  }

  build(root) {
    const { scene, titles, comparison, hasEarlierImagery, colours, counts } = this.data;
    const swatch = (kind) => element("i", { style: `background: ${colours[kind]}` });
    const count = (kind) => `${counts[kind].toLocaleString("en")} ${kind}`;
    const filters = KINDS.map((kind) => {
      const button = element("button", { ariaPressed: "true", title: "Show or hide these" }, swatch(kind), count(kind));
      button.onclick = () => this.filter(kind, button);
      return button;
    });
    const rest = ["unchanged", "unclear"].map((kind) => element("span", {}, swatch(kind), count(kind)));
    this.progress = element("span", { className: "rt-progress" });
    this.saving = element("span", { className: "rt-saved", role: "status" });
    this.facts = element("div", { className: "rt-facts", ariaLive: "polite" });
    this.buttons = this.actions.map(({ name, hint, repeats, run }) => {
      const button = element("button", { ariaLabel: name, className: `rt-${name.toLowerCase()}` }, name, element("kbd", {}, hint));
      // The second half of a double click would judge a change that nobody has seen.
      button.onclick = ({ detail }) => (repeats || detail < 2) && run();
      return button;
    });
    const containers = titles.map(() => element("div", { className: "rt-map" }));
    const panes = titles.map((title, side) => element("figure", {}, containers[side], element("figcaption", {}, title)));
    root.append(
      element("div", { className: "rt-row" }, ...filters, ...rest, this.progress, this.saving),
      element("div", { className: "rt-panes" }, ...panes),
      element("div", { className: "rt-row" }, this.facts, element("div", { className: "rt-row" }, ...this.buttons)),
    );
    this.maps = containers.map((container) => createMap(container, scene));
    if (hasEarlierImagery) {
      this.maps[0].eachLayer((layer) => layer.setUrl?.(address(`api/comparisons/${comparison}/tiles/{z}/{x}/{y}`)));
    }
    this.layers = ["before", "after"].map((side, n) => new ShapeLayer(this.maps[n], (painter) => this.paint(painter, side)));
    for (const map of this.maps) {
      map.fitBounds(map.whole);
      map.on("click", ({ latlng }) => {
        const clicked = this.shown.find(({ outline }) => contains(outline, toPoint(latlng)));
        if (clicked) this.goTo(clicked);
      });
    }
    linkMaps(...this.maps);
  }

  async load() {
    const { comparison, others } = this.data;
    try {
      const response = await fetch(address(`api/comparisons/${comparison}/changes`));
      const rows = await response.json();
      if (!response.ok) return this.facts.replaceChildren(rows.error);
      this.changes = rows.map((row) => {
        const [before, after] = [shapeOf(row.before), shapeOf(row.after)];
        return { ...row, before, after, outline: row.after.length ? after : before };
      });
      await this.decisions.sync();
      for (const kind in others) this.others[kind] = await fetchShapes(others[kind]);
    } catch {
      return this.facts.replaceChildren("The changes could not be fetched. Reload the page.");
    }
    if (this.listening.signal.aborted) return;
    this.ready = true;
    this.goTo(this.shown.find((change) => this.isOpen(change)) ?? this.shown[0]);
  }

  get shown() {
    return this.changes.filter(({ change }) => !this.hidden.has(change));
  }

  isOpen({ index }) {
    return !this.decisions.of(index);
  }

  press(event) {
    const action = this.actions.find(({ key }) => key === event.key || key === event.key?.toLowerCase());
    const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && action?.name !== "Undo";
    if (!action || isCommand || event.target.matches(TAKES_KEYS)) return;
    event.stopPropagation();
    event.preventDefault();
    if (action.repeats || !event.repeat) action.run();
  }

  filter(kind, button) {
    if (!this.hidden.delete(kind)) this.hidden.add(kind);
    button.ariaPressed = String(!this.hidden.has(kind));
    const { shown, current } = this;
    this.goTo(shown.includes(current) ? current : (shown.find((change) => this.isOpen(change)) ?? shown[0]));
  }

  step(direction) {
    const { shown } = this;
    this.goTo(shown.at((shown.indexOf(this.current) + direction) % shown.length));
  }

  decide(decision) {
    const { current, shown, decisions } = this;
    if (!current) return;
    this.history.push([current, decisions.of(current.index)]);
    decisions.set(current.index, decision);
    const at = shown.indexOf(current);
    this.goTo([...shown.slice(at), ...shown.slice(0, at)].find((change) => this.isOpen(change)) ?? current);
  }

  /** This tab's last decision. With none to take back, the one on screen is opened again. */
  undo() {
    const [change, earlier] = this.history.pop() ?? [this.current, null];
    if (!change) return;
    this.decisions.set(change.index, earlier);
    this.goTo(change);
  }

  goTo(change) {
    this.current = change ?? null;
    if (change) {
      const box = boxAround([change.before, change.after].filter(({ rings }) => rings.length));
      this.maps[1].fitBounds(toBounds(grown(box, CONTEXT_METRES / this.data.scene.gsd)), { animate: false });
    }
    this.show();
  }

  showWhole() {
    this.maps[1].fitBounds(this.maps[1].whole, { animate: false });
  }

  show() {
    if (!this.ready) return;
    const { decisions, changes, current } = this;
    const decided = changes.filter((change) => !this.isOpen(change)).length;
    this.progress.textContent = changes.length ? `${decided} of ${changes.length} decided` : "";
    const state = decisions.isSaved ? "saved" : decisions.trouble ? "trouble" : "saving";
    this.saving.dataset.state = state;
    this.saving.textContent = { saved: "All saved", saving: "Saving…", trouble: `Not saved. ${decisions.trouble}` }[state];
    for (const button of this.buttons.slice(0, -1)) button.disabled = !current;
    const lines = current ? this.describe(current) : [changes.length ? "Every kind is hidden." : "No change was found."];
    // Not again for each poll: the user may be selecting an id to copy.
    const picture = JSON.stringify([lines, decided, current?.index, [...this.hidden]]);
    if (picture === this.picture) return;
    this.picture = picture;
    this.facts.replaceChildren(element("b", {}, lines[0]), element("small", { title: lines[1] ?? "" }, lines[1] ?? ""));
    for (const layer of this.layers) layer.redraw();
  }

  describe(change) {
    const { shown, decisions } = this;
    const decision = decisions.of(change.index);
    const heading = [`${shown.indexOf(change) + 1} of ${shown.length}: ${capital(change.change)}`];
    if (decision) heading.push(`${decision} by ${decisions.authorOf(change.index)}`);
    const details = [`Confidence ${change.confidence.toFixed(2)}`];
    if (change.areaBefore !== null) details.push(`${squareMetres(change.areaBefore)} → ${squareMetres(change.areaAfter)}`);
    for (const [name, value] of Object.entries(change.tags).slice(0, MOST_TAGS)) {
      details.push(`${name}: ${typeof value === "object" ? JSON.stringify(value) : value}`);
    }
    return [heading.join(", "), details.join(" · ")];
  }

  /** Where a building is missing on one side, its outline from the other is dashed. */
  paint(painter, side) {
    const { colours } = this.data;
    for (const [kind, shapes] of Object.entries(this.others)) painter.shapes(shapes, { colour: colours[kind], width: 1 });
    const draw = (changes, colour, width) => {
      const [present, missing] = [true, false].map((is) => changes.filter((each) => each[side].rings.length > 0 === is));
      painter.shapes(present.map((each) => each[side]), { colour, width });
      painter.shapes(missing.map((each) => each.outline), { colour, width, dashed: true });
    };
    const { shown, current } = this;
    const isDismissed = ({ index }) => this.decisions.of(index) === "dismissed";
    const colourOf = (change) => colours[isDismissed(change) ? "unchanged" : change.change];
    for (const colour of Object.values(colours)) {
      draw(shown.filter((change) => change !== current && colourOf(change) === colour), colour, 1.5);
    }
    if (current) draw([current], colourOf(current), 3.5);
  }

  destroy() {
    this.listening.abort();
    this.decisions.close();
    for (const map of this.maps) map.remove();
  }
}
