// Outlines that a page has published at an address, whose content never changes.

import { address } from "./dom.js";
import { shapeOf } from "./geometry/shapes.js";

const MOST_KEPT = 6;
const fetched = new Map();

/** A promise of the shapes at `path`. */
export function fetchShapes(path) {
  const shapes = fetched.get(path) ?? download(path);
  shapes.catch(() => fetched.delete(path));
  fetched.delete(path);
  fetched.set(path, shapes);
  if (fetched.size > MOST_KEPT) fetched.delete(fetched.keys().next().value);
  return shapes;
}

async function download(path) {
  const response = await fetch(address(path));
  return (await response.json()).map((rings) => shapeOf(rings));
}
