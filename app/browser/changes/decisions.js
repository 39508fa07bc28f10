// What people have decided. A decision shows at once, and is sent until the server has it.

import { post } from "../dom.js";

const POLL_MS = 2500;

export class Decisions {
  /** `onChange` is called whenever anything here changes. */
  constructor(comparison, onChange) {
    Object.assign(this, { comparison, onChange, stored: {}, trouble: "", author: "" });
    // So that a reload while the server is away loses nothing.
    this.storageKey = `rooftrace-decisions-${comparison}`;
    this.unsent = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "{}");
    this.polling = setInterval(() => this.sync(), POLL_MS);
  }

  /** "confirmed", "dismissed" or null. */
  of(index) {
    return index in this.unsent ? this.unsent[index] : (this.stored[index]?.decision ?? null);
  }

  authorOf(index) {
    return index in this.unsent ? this.author : this.stored[index]?.author;
  }

  get isSaved() {
    return !Object.keys(this.unsent).length;
  }

  set(index, decision) {
    this.unsent[index] = decision;
    this.changed();
    this.sync();
  }

  /** Send what waits, and learn what others have decided. One request at a time keeps the order. */
  async sync() {
    if (this.syncing) return;
    this.syncing = true;
    const sent = { ...this.unsent };
    let answered = false;
    try {
      const body = { author: this.author, decisions: sent };
      const response = await post(`api/comparisons/${this.comparison}/decisions`, body);
      const answer = await response.json();
      this.trouble = answer.error ?? "";
      this.isRefused = response.status === 422;
      if (response.ok) {
        this.stored = answer;
        for (const index in sent) if (this.unsent[index] === sent[index]) delete this.unsent[index];
        answered = true;
      }
    } catch {
      this.trouble = "The server does not answer. Your decisions are sent when it is back.";
    }
    this.syncing = false;
    this.changed();
    if (answered && !this.isSaved) this.sync();
  }

  changed() {
    sessionStorage.setItem(this.storageKey, JSON.stringify(this.unsent));
    this.onChange();
  }

  /** Ends once nothing waits that the server would take. */
  close() {
    this.onChange = () => (this.isSaved || this.isRefused) && clearInterval(this.polling);
    this.onChange();
  }
}
