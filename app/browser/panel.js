// The editor's surroundings: toolbar, status line, messages and help.

import { ACTIONS } from "./actions.js";
import { element } from "./dom.js";

const MESSAGE_MS = 5000;

export class Panel {
  constructor(root, editor, colours) {
    this.tools = new Map();
    this.stage = element("div", { className: "rt-map" });
    this.messages = element("div", { className: "rt-messages", role: "status" });
    this.help = this.buildHelp();
    this.saved = element("span", { className: "rt-saved", role: "status" });
    this.cells = element("span");
    this.progress = element("progress");
    this.sliders = { brightness: this.buildSlider(), contrast: this.buildSlider() };
    const legend = Object.entries(colours).map(([status, colour]) =>
      element("span", {}, element("i", { style: `background:${colour}` }), status),
    );
    const sliders = Object.entries(this.sliders).map(([name, slider]) => element("label", {}, name, slider));
    root.append(
      element("div", { className: "rt-toolbar" }, ...Object.values(ACTIONS).map((group) => this.buildGroup(group, editor))),
      element("div", { className: "rt-stage" }, this.stage, this.messages, this.help),
      element("div", { className: "rt-status" }, this.saved, element("span", {}, this.progress, this.cells), ...legend, ...sliders),
    );
  }

  buildGroup(actions, editor) {
    const buttons = actions
      .filter((action) => action.button)
      .map((action) => {
        const key = action.keys[0] === action.button ? [] : [element("kbd", { ariaHidden: true }, action.keys[0])];
        const onclick = () => (action.run(editor), editor.focus());
        const button = element("button", { type: "button", title: action.help, onclick }, action.button, ...key);
        if (action.tool) this.tools.set(action.tool, button);
        return button;
      });
    return element("div", {}, ...buttons);
  }

  buildHelp() {
    const sections = Object.entries(ACTIONS).map(([title, actions]) => {
      const rows = actions.flatMap(({ keys, shown, help }) => [
        element("dt", {}, shown ?? keys.join(", ")),
        element("dd", {}, help),
      ]);
      return element("section", {}, element("strong", {}, title), element("dl", {}, ...rows));
    });
    return element("div", { className: "rt-help", hidden: true, onclick: () => this.toggleHelp() }, ...sections);
  }

  buildSlider() {
    return element("input", { type: "range", min: 0.4, max: 2.6, step: 0.1, value: 1, oninput: () => this.filter() });
  }

  step(name, steps) {
    this.sliders[name].stepUp(steps);
    this.filter();
  }

  filter() {
    const filters = Object.entries(this.sliders).map(([name, slider]) => `${name}(${slider.value})`);
    this.stage.querySelector(".leaflet-tile-pane").style.filter = filters.join(" ");
  }

  toggleHelp() {
    this.help.hidden = !this.help.hidden;
  }

  showTool(name) {
    for (const [each, button] of this.tools) button.ariaPressed = each === name;
    this.stage.classList.toggle("rt-drawing", name !== "select");
    this.help.hidden = true;
  }

  showState(store, cellCount) {
    const count = store.unsaved.length;
    const edits = `${count} edit${count === 1 ? "" : "s"}`;
    this.saved.dataset.state = !count ? "saved" : store.trouble ? "trouble" : "saving";
    this.saved.textContent = {
      saved: "All saved",
      saving: `Saving ${edits}…`,
      trouble: `${edits} not saved yet. ${store.trouble} Trying again…`,
    }[this.saved.dataset.state];
    Object.assign(this.progress, { max: cellCount, value: store.done.size });
    this.cells.textContent = `${store.done.size} of ${cellCount} cells done`;
  }

  /** With `choices`, from label to function, the message stays until one is taken. */
  say(text, choices = null) {
    const message = element("div", {}, text);
    for (const [label, choose] of Object.entries(choices ?? {})) {
      message.append(element("button", { type: "button", onclick: () => (message.remove(), choose()) }, label));
    }
    if (!choices) {
      this.passing?.remove();
      this.passing = message;
      setTimeout(() => message.remove(), MESSAGE_MS);
    }
    this.messages.append(message);
  }
}
