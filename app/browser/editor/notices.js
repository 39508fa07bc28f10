// Messages over the map: passing ones, questions, and refused edits that wait to be settled.

import { element } from "../dom.js";
import { boxAround, shapeOf } from "../geometry/shapes.js";
import { toBounds } from "../scene_map.js";

const PASSING_MS = 5000;

export class Notices {
  constructor(editor) {
    this.editor = editor;
    [this.refusals, this.latest] = [element("div"), element("div")];
    this.root = element("div", { className: "rt-notices", role: "status" }, this.refusals, this.latest);
  }

  /** A message in place of the last. One that `stays` goes only at the user's next action. */
  say(text, stays = false) {
    const message = element("p", {}, text);
    this.latest.replaceChildren(message);
    if (!stays) setTimeout(() => message.remove(), PASSING_MS);
  }

  /** `choices` maps each button's label to what it does. */
  ask(text, choices) {
    this.latest.replaceChildren(this.build(text, choices));
  }

  /** Ask for a line of text, and hand it to `take`. What was typed so far stays. */
  askForText(label, button, take) {
    const value = this.latest.querySelector("input")?.value ?? "";
    const field = element("input", { ariaLabel: label, placeholder: label, maxLength: 1000, value });
    const submit = () => field.value.trim() && take(field.value);
    const question = this.build(field, { [button]: submit, Cancel: () => this.editor.useTool("select") });
    field.onkeydown = (event) => {
      const choice = ["Enter", "Escape"].indexOf(event.key);
      if (!event.isComposing) question.querySelectorAll("button")[choice]?.click();
    };
    this.latest.replaceChildren(question);
    field.focus();
  }

  clear() {
    this.latest.replaceChildren();
  }

  build(text, choices) {
    const buttons = Object.entries(choices).map(([label, choose]) => {
      const onclick = (event) => {
        // The second half of a double click would land on the next notice.
        if (event.detail > 1) return;
        this.clear();
        choose();
        this.editor.focus();
      };
      return element("button", { type: "button", onclick }, label);
    });
    return element("p", { className: "rt-question" }, text, element("span", {}, ...buttons));
  }

  /** One notice for each set of shapes, however many edits of them were refused. */
  showRefused(entries) {
    const keys = entries.map((entry) => entry.key).join();
    if (keys === this.shownKeys) return;
    this.shownKeys = keys;
    const groups = new Map();
    for (const entry of entries) {
      const subject = entry.edit.ids?.join() || entry.key;
      groups.set(subject, [...(groups.get(subject) ?? []), entry]);
    }
    this.refusals.replaceChildren(...[...groups.values()].map((group) => this.buildRefusal(group)));
  }

  buildRefusal(entries) {
    const { store, map } = this.editor;
    const { refusal, edit } = entries[0];
    const [resend, discard] = [() => store.resend(entries), () => store.discard(entries)];
    const outlines = outlinesOf(entries);
    const show = outlines.length ? { Show: () => map.fitBounds(toBounds(boxAround(outlines)).pad(1), { animate: false }) } : {};
    if (refusal.clash) return this.build(refusal.error, { ...show, "Keep theirs": discard, "Use mine": resend });
    if (refusal.failed) return this.build(refusal.error, { ...show, "Try again": resend, Discard: discard });
    const reopen = () => {
      discard();
      this.editor.bringIntoView(outlines);
      this.editor.useTool(edit.kind === "cut" ? "cut" : "polygon");
      this.editor.tool.corners = edit.points;
      this.say("Z takes back the last corner.");
    };
    const wasDrawn = outlines.length && edit.points;
    return this.build(refusal.error, { ...(wasDrawn ? { "Go on drawing": reopen } : show), Discard: discard });
  }
}

/** What refused edits drew, as shapes. Of several edits of the same shapes, the last. */
export function outlinesOf(entries) {
  const latest = new Map(entries.map((entry) => [entry.edit.ids?.join() || entry.key, entry.drawn ?? []]));
  return [...latest.values()].flat().map((rings) => shapeOf(rings));
}
