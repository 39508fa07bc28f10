// Edits on their way to the server. Each is kept in localStorage until it is acknowledged, so it
// survives a reload, and carries a key, so the server applies it once however often it arrives.

import { post } from "./dom.js";

const PREFIX = "rooftrace-edit:";
const RETRY_MS = 700;
const MOST_PER_REQUEST = 50;

// Not randomUUID, which a page served over plain HTTP does not have.
export const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16).padStart(16, "0");

class Outbox {
  constructor() {
    this.client = newKey();
    this.waiting = [];
    this.recall();
    this.order = this.waiting.at(-1)?.order ?? 0;
    /** The open editor's store, if any. */
    this.listener = null;
    this.trouble = null;
    /** Edits that the server turned down while their editor was not open to say so. */
    this.untold = [];
    addEventListener("beforeunload", (event) => this.trouble && event.preventDefault());
    this.flush();
  }

  /** Take up what an earlier page left unsent. */
  recall() {
    const known = new Set(this.waiting.map((entry) => PREFIX + entry.key));
    const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX) && !known.has(name));
    this.waiting.push(...names.map((name) => JSON.parse(localStorage.getItem(name))));
    this.waiting.sort((a, b) => a.order - b.order);
  }

  listen(store) {
    this.listener = store;
    this.recall();
    this.flush();
  }

  add(entry) {
    this.order = Math.max(this.order + 1, Date.now());
    entry = { ...entry, client: this.client, order: this.order };
    this.waiting.push(entry);
    this.flush();
    // Last, so that an edit too large for the storage is still sent.
    localStorage.setItem(PREFIX + entry.key, JSON.stringify(entry));
  }

  async flush() {
    if (this.sending) return;
    this.sending = true;
    while (this.waiting.length) {
      try {
        await this.send();
        this.trouble = null;
      } catch (error) {
        this.trouble = error.fromServer ?? "The server does not answer.";
        this.listener?.refresh();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.sending = false;
    // Later, so that a store that is still being built is not called.
    queueMicrotask(() => this.listener?.onChange());
  }

  async send() {
    const { scene } = this.waiting[0];
    const entries = this.waiting.filter((entry) => entry.scene === scene).slice(0, MOST_PER_REQUEST);
    const store = this.listener?.scene === scene ? this.listener : null;
    const view = store?.sender && store.view();
    const response = await post(`api/scenes/${scene}/edits`, { edits: entries, view });
    const answer = await response.json();
    if (response.status === 422 && !store) {
      // That scene cannot be opened now. Its edits stay in storage until its editor next opens.
      this.waiting = this.waiting.filter((entry) => entry.scene !== scene);
      return;
    }
    if (!response.ok) throw Object.assign(new Error(), { fromServer: answer.error });
    for (const entry of entries) localStorage.removeItem(PREFIX + entry.key);
    this.waiting = this.waiting.filter((entry) => !entries.includes(entry));
    const outcomes = entries.map((entry, index) => [entry, answer.results[index]]);
    if (view && store === this.listener) store.acknowledge(view, answer.state, outcomes);
    else this.untold.push(...outcomes.filter(([, result]) => result.error));
  }
}

export const outbox = new Outbox();
