// The editor's copy of a scene's shapes: the server's, with unacknowledged edits laid over them.

import { address } from "./dom.js";
import { newKey, outbox } from "./outbox.js";
import { fetchShapes, shapeOf } from "./shapes.js";

const POLL_MS = 1000;
const SHOWN = new Set(["suggested", "accepted", "drawn", "imported"]);

export class Store {
  constructor(scene, { onChange, onResult }) {
    Object.assign(this, { scene, onChange, onResult });
    this.stored = new Map();
    this.suggested = [];
    this.open = "";
    this.revision = -1;
    this.done = new Set();
    /** What the editor shows, by id. */
    this.shapes = new Map();
    outbox.listen(this);
    this.timer = setInterval(() => this.poll(), POLL_MS);
  }

  async configure({ model, device, author, suggestions }) {
    this.sender = { model, device, author };
    if (suggestions.key === this.key) return;
    this.key = suggestions.key;
    const shapes = await fetchShapes(suggestions.shapes);
    if (suggestions.key !== this.key) return;
    this.suggested = shapes.map((shape, i) => ({ ...shape, id: `${this.key}-${i}`, status: "suggested" }));
    this.open = "";
    this.stale = true;
    await this.poll(true);
  }

  /** What the server needs to say what has changed. */
  view() {
    return { model: this.sender.model, key: this.key, since: this.stale ? -1 : this.revision };
  }

  async poll(now = false) {
    const untold = outbox.untold.filter(([entry]) => entry.scene === this.scene);
    outbox.untold = outbox.untold.filter((outcome) => !untold.includes(outcome));
    for (const outcome of untold) this.onResult(...outcome);
    if (!now && (this.polling || outbox.sending)) return;
    const view = this.view();
    this.polling = true;
    try {
      const response = await fetch(address(`api/scenes/${this.scene}/state?${new URLSearchParams(view)}`));
      if (response.ok && this.take(view, await response.json())) this.refresh();
    } catch {
      // Nothing of the user's is at stake here; the next poll tries again.
    }
    this.polling = false;
  }

  take(view, { revision, items, open, done }) {
    if (!items || revision < this.revision || view.key !== this.key) return false;
    if (view.since <= 0) this.stored.clear();
    for (const item of items) this.stored.set(item.id, shapeOf(item.rings, item));
    Object.assign(this, { revision, open, done: new Set(done), stale: this.stale && view.since >= 0 });
    return true;
  }

  acknowledge(view, state, outcomes) {
    this.take(view, state);
    this.refresh();
    for (const outcome of outcomes) this.onResult(...outcome);
  }

  /** Send an edit. `preview(key)` gives the shapes to show until the server has answered. */
  send(edit, { preview = () => [], seen = this.revision } = {}) {
    const key = newKey();
    const shown = preview(key).map(({ id, status, rings }) => ({ id, status, rings }));
    try {
      outbox.add({ ...this.sender, scene: this.scene, key, seen, edit, preview: shown });
    } finally {
      this.refresh();
    }
    return key;
  }

  get unsaved() {
    return outbox.waiting.filter((entry) => entry.scene === this.scene);
  }

  get trouble() {
    return outbox.trouble;
  }

  refresh() {
    const shapes = new Map();
    this.suggested.forEach((shape, i) => this.open[i] === "1" && shapes.set(shape.id, shape));
    for (const shape of this.stored.values()) if (SHOWN.has(shape.status)) shapes.set(shape.id, shape);
    for (const item of this.unsaved.flatMap((entry) => entry.preview)) {
      if (SHOWN.has(item.status)) shapes.set(item.id, shapeOf(item.rings, item));
      else shapes.delete(item.id);
    }
    this.shapes = shapes;
    this.onChange(true);
  }

  destroy() {
    clearInterval(this.timer);
    this.onChange = () => {};
    if (outbox.listener === this) outbox.listener = null;
  }
}
