// Edits on their way to the server. Each is kept in localStorage until it is acknowledged, so it
// survives a reload, and carries a key, so the server applies it once however often it arrives.

import { post } from "./dom.js";

const PREFIX = "rooftrace-edit:";
const RETRY_MS = 700;
const MOST_PER_REQUEST = 50;

export const newKey = () => crypto.randomUUID().replaceAll("-", "").slice(0, 16);

class Outbox {
  constructor() {
    this.client = newKey();
    this.waiting = Object.keys(localStorage)
      .filter((name) => name.startsWith(PREFIX))
      .map((name) => JSON.parse(localStorage.getItem(name)))
      .sort((a, b) => a.order - b.order);
    this.order = this.waiting.at(-1)?.order ?? 0;
    /** The open editor's store, if any. */
    this.listener = null;
    this.trouble = null;
    addEventListener("beforeunload", (event) => this.trouble && event.preventDefault());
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
    this.listener?.onChange();
  }

  async send() {
    // Scenes take turns, so that one whose files are gone holds up no other.
    const scenes = [...new Set(this.waiting.map((entry) => entry.scene))];
    const scene = scenes[(this.turn = (this.turn ?? 0) + 1) % scenes.length];
    const entries = this.waiting.filter((entry) => entry.scene === scene).slice(0, MOST_PER_REQUEST);
    const store = this.listener?.scene === scene ? this.listener : null;
    const view = store?.view();
    const response = await post(`api/scenes/${scene}/edits`, { edits: entries, view });
    const answer = await response.json();
    if (!response.ok) throw Object.assign(new Error(), { fromServer: answer.error });
    for (const entry of entries) localStorage.removeItem(PREFIX + entry.key);
    this.waiting = this.waiting.filter((entry) => !entries.includes(entry));
    if (store) store.acknowledge(view, answer.state, entries, answer.results);
  }
}

export const outbox = new Outbox();
