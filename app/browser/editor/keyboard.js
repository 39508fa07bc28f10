// The editor's keys. They work wherever the focus is, unless the control there needs that key.

import { ALL_ACTIONS } from "./actions.js";

const TAKES_TEXT = "input:not([type=range], [type=radio], [type=checkbox]), textarea, select, [role=dialog] *, [role=listbox] *";
const TAKES_ARROWS = "input, [role=slider], [role=radio]";
const TAKES_ENTER = "button, a, summary";

/** A key event as the table of actions writes it. */
function keyName({ key = "", ctrlKey, metaKey, shiftKey, altKey }) {
  const command = ctrlKey || metaKey;
  // Many layouts need Shift or AltGr to type a symbol at all.
  if (key.length === 1 && !/[a-z]/i.test(key)) return command && !altKey ? `Ctrl+${key}` : key;
  const modifiers = [command && "Ctrl", altKey && "Alt", shiftKey && "Shift"].filter(Boolean);
  return [...modifiers, key.length === 1 ? key.toUpperCase() : key].join("+");
}

function isWantedBy(control, key) {
  if (control.matches(TAKES_TEXT)) return true;
  if (key.includes("Arrow")) return control.matches(TAKES_ARROWS);
  return key === "Enter" && control.matches(TAKES_ENTER);
}

/** Listen until `signal` aborts. */
export function listenToKeys(editor, signal) {
  const press = (event) => {
    const key = keyName(event);
    const action = ALL_ACTIONS.find(({ keys }) => keys.includes(key));
    if (!action || isWantedBy(event.target, key)) return;
    // Streamlit has keys of its own, such as R and C.
    event.stopPropagation();
    event.preventDefault();
    if (editor.pointer.drag) editor.pointer.release(false);
    else if (!event.repeat || action.repeats) editor.run(action, key);
  };
  addEventListener("keydown", press, { capture: true, signal });
  // A slider or a closed list keeps the focus after use. Coming back to the map takes it.
  editor.map.getContainer().addEventListener("pointerenter", () => {
    const control = document.activeElement;
    if (!control.matches(TAKES_TEXT) || control.ariaExpanded === "false") editor.focus();
  });
}
