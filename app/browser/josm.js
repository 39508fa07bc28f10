// A button that hands an .osm file to the JOSM on the user's own computer, by its remote control:
// https://josm.openstreetmap.de/wiki/Help/RemoteControlCommands

import { element } from "./dom.js";

const REMOTE_CONTROL = "http://127.0.0.1:8111";
/** `load_data` takes the file in its address, and browsers send none longer than 2 MB. */
const LONGEST_ADDRESS = 1_000_000;

/** Load `xml` into a new layer. Resolves to what to tell the user. */
export async function openInJosm(xml, layerName, remoteControl = REMOTE_CONTROL) {
  const query = `new_layer=true&layer_name=${encodeURIComponent(layerName)}&data=${encodeURIComponent(xml)}`;
  if (query.length > LONGEST_ADDRESS) return "That is too much for JOSM's remote control. Download the file, and open it there.";
  const response = await fetch(`${remoteControl}/load_data?${query}`).catch(() => null);
  if (!response) return "JOSM does not answer. Start it, and switch on Remote Control in its preferences.";
  if (response.status === 403) return "JOSM did not allow it. In its Remote Control preferences, allow importing data.";
  return response.ok ? "It is open in JOSM. Look it over there before you upload." : `JOSM could not read it (HTTP ${response.status}).`;
}

export class JosmButton {
  constructor(root) {
    this.answer = element("span", { role: "status" });
    const button = element("button", { type: "button" }, "Open in JOSM");
    button.onclick = async (event) => {
      // A second layer of the same new buildings could be uploaded twice.
      if (event.detail > 1) return;
      button.disabled = true;
      this.answer.textContent = await openInJosm(this.data.xml, this.data.name);
      button.disabled = false;
    };
    root.append(button, this.answer);
  }

  update(data) {
    if (data.xml !== this.data?.xml) this.answer.textContent = "";
    this.data = data;
  }

  destroy() {}
}
