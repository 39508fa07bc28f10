// Edits on their way to the server. Each is kept in localStorage until it is acknowledged, so it
// survives a reload, and carries a key, so the server applies it once however often it arrives.
// One that holds work and is turned down stays there too, with its `refusal`, until it is settled.

import { post } from "../dom.js";

const PREFIX = "rooftrace-edit:";
const RETRY_MS = 700;
const MOST_PER_REQUEST = 50;
const MOST_FAILURES = 3;
/** Logged out, the scene unreadable, or the server away: no fault of the edit's. */
const PASSING_STATUSES = [401, 403, 422, 429, 502, 503, 504];

// Not randomUUID, which a page served over plain HTTP does not have.
export const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16).padStart(16, "0");

class Outbox {
  constructor() {
    this.client = newKey();
    this.waiting = [];
    this.refused = [];
    this.recall();
    this.order = this.waiting.at(-1)?.order ?? 0;
    /** The open editor's store, if any. */
    this.listener = null;
    /** Why nothing is being saved, if so. */
    this.trouble = null;
    /** How often in a row the server has failed on the first edit. */
    this.failures = 0;
    addEventListener("beforeunload", (event) => this.trouble && event.preventDefault());
    addEventListener("storage", (event) => this.followOtherTab(event));
    this.flush();
  }

  /** Take up what an earlier page left. */
  recall() {
    const known = new Set([...this.waiting, ...this.refused].map((entry) => PREFIX + entry.key));
    for (const name of Object.keys(localStorage)) {
      if (!name.startsWith(PREFIX) || known.has(name)) continue;
      const entry = JSON.parse(localStorage.getItem(name));
      (entry.refusal ? this.refused : this.waiting).push(entry);
    }
    for (const entries of [this.waiting, this.refused]) entries.sort((a, b) => a.order - b.order);
  }

  followOtherTab({ key, newValue }) {
    const settled = this.refused.find((entry) => PREFIX + entry.key === key);
    if (settled && !newValue) this.discard([settled]);
  }

  listen(store) {
    this.listener = store;
    this.recall();
    this.flush();
  }

  add(edit) {
    this.order = Math.max(this.order + 1, Date.now());
    const entry = { client: this.client, ...edit, order: this.order };
    this.waiting.push(entry);
    this.flush();
    // Last, so that an edit too large for the storage is still sent.
    localStorage.setItem(PREFIX + entry.key, JSON.stringify(entry));
  }

  /** Forget refused edits. */
  discard(entries) {
    for (const entry of entries) localStorage.removeItem(PREFIX + entry.key);
    this.refused = this.refused.filter((entry) => !entries.includes(entry));
    this.listener?.refresh();
  }

  async flush() {
    if (this.sending) return;
    this.sending = true;
    while (this.waiting.length) {
      this.trouble = await this.send().catch(reportError);
      if (this.trouble) {
        this.listener?.onChange();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.sending = false;
    // Later, so that a store that is still being built is not called.
    queueMicrotask(() => this.listener?.onChange());
  }

  /** Send the first edits. Returns what went wrong, if they have to be sent again. */
  async send() {
    const { scene } = this.waiting[0];
    // After a failure one at a time, to find the edit that causes it.
    const count = this.failures ? 1 : MOST_PER_REQUEST;
    const entries = this.waiting.filter((entry) => entry.scene === scene).slice(0, count);
    const store = this.listener?.scene === scene ? this.listener : null;
    const view = store?.sender && store.view();
    const response = await post(`api/scenes/${scene}/edits`, { edits: entries, view }).catch(() => null);
    const answer = await response?.json().catch(() => null);
    if (response?.status === 422 && !store) {
      // That scene cannot be opened now. Its edits stay in storage until its editor next opens.
      this.waiting = this.waiting.filter((entry) => entry.scene !== scene);
      return null;
    }
    let results = answer?.results;
    if (!results) {
      const passes = !response || response.ok || PASSING_STATUSES.includes(response.status);
      if (passes) return answer?.error ?? "The server does not answer.";
      const error = `The server failed on an edit (HTTP ${response.status}).`;
      if (++this.failures < MOST_FAILURES) return error;
      results = [{ error, failed: true }];
    }
    this.failures = 0;
    entries.forEach((entry, index) => this.settle(entry, results[index]));
    if (view && store === this.listener) store.acknowledge(view, answer?.state, entries, results);
    return null;
  }

  settle(entry, result) {
    this.waiting = this.waiting.filter((each) => each !== entry);
    localStorage.removeItem(PREFIX + entry.key);
    const { edit } = entry;
    if (edit.kind === "undo") this.discard(this.refused.filter(({ key }) => key === edit.target));
    // What took several clicks is worth keeping. So is a refusal that nobody is there to read.
    const holdsWork = entry.drawn?.length || result.clash || result.failed;
    const unread = entry.client !== this.client || this.listener?.scene !== entry.scene;
    if (result.error && (holdsWork || unread)) {
      entry.refusal = result;
      this.refused.push(entry);
      localStorage.setItem(PREFIX + entry.key, JSON.stringify(entry));
    }
  }
}

export const outbox = new Outbox();
