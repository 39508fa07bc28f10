// The facts about the selected shape.

import { address, element } from "../dom.js";
import { wallsOf } from "../geometry/shapes.js";

/** Held arrow keys and quick judgements should not each cost a request. */
const DELAY_MS = 120;

export class Inspector {
  constructor(editor) {
    this.editor = editor;
    this.root = element("aside", { className: "rt-inspector", hidden: true, ariaLabel: "Selected building" });
  }

  show(selected) {
    const shape = selected.length === 1 ? selected[0] : null;
    this.root.hidden = !selected.length;
    if (shape && shape === this.shape && this.hasFacts) return;
    const isOther = shape?.id !== this.shape?.id;
    Object.assign(this, { shape, hasFacts: false });
    clearTimeout(this.timer);
    if (!shape) return this.root.replaceChildren(element("strong", {}, `${selected.length.toLocaleString("en")} shapes`));
    if (isOther) this.fill(shape, null);
    this.timer = setTimeout(() => this.load(shape), DELAY_MS);
  }

  async load(shape) {
    const { store } = this.editor;
    const query = new URLSearchParams({ id: shape.id, model: store.sender.model });
    const isSaved = !store.unsaved.length;
    const response = isSaved ? await fetch(address(`api/scenes/${store.scene}/shape?${query}`)).catch(() => null) : null;
    const facts = response?.ok ? await response.json() : null;
    if (shape !== this.shape) return;
    this.hasFacts = Boolean(facts);
    this.fill(shape, facts);
  }

  /** Without the server's `facts`, what the browser knows. */
  fill(shape, facts) {
    const { colours } = this.editor.data;
    const area = facts?.squareMetres?.toLocaleString("en", { maximumFractionDigits: 1 });
    const rows = [
      ["Corners", wallsOf(shape).length],
      ["Area", area && `${area} m²`],
      ["Courtyards", facts?.courtyards || null],
      ["Score", facts?.score?.toFixed(2)],
      ["Last edit", facts?.author],
      ...Object.entries(facts?.tags ?? {}),
    ];
    const cells = rows
      .filter(([, value]) => value !== null && value !== undefined)
      .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, typeof value === "object" ? JSON.stringify(value) : String(value))]);
    const swatch = element("i", { style: `background:${colours[shape.status]}` });
    this.root.replaceChildren(element("strong", {}, swatch, shape.status), element("dl", {}, ...cells));
  }
}
