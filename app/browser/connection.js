// The sketch canvas's line on saving. Its strokes travel by Streamlit's connection.

import { element } from "./dom.js";
import { watchConnection } from "./streamlit_page.js";

const CUT_OFF = "Not saved: the server does not answer. Keep this tab open; your strokes are sent when it is back.";

export class ConnectionNotice {
  constructor(root) {
    const line = element("span", { className: "rt-saved", role: "status" });
    root.append(line);
    this.destroy = watchConnection((connected) => {
      line.dataset.state = connected ? "saved" : "trouble";
      line.textContent = connected ? "All saved" : CUT_OFF;
    });
  }

  update() {}
}
