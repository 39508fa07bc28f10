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
  if (!response.ok) throw new Error(`The shapes could not be fetched (${response.status}).`);
  return unpack(new Int32Array(await response.arrayBuffer()));
}

/** See packed_shapes.py. */
function unpack(numbers) {
  const [shapeCount, ringCount] = numbers;
  let nextRing = 2 + shapeCount;
  let nextValue = nextRing + ringCount;
  for (let i = nextValue + 2; i < numbers.length; i++) numbers[i] += numbers[i - 2];
  const takeRing = () => {
    const ring = new Array(2 * numbers[nextRing++] - 2);
    for (let i = 0; i < ring.length; i++) ring[i] = numbers[nextValue++] / 10;
    nextValue += 2;
    return ring;
  };
  const shapes = [];
  for (let i = 0; i < shapeCount; i++) {
    const rings = [];
    while (rings.length < numbers[2 + i]) rings.push(takeRing());
    shapes.push(shapeOf(rings));
  }
  return shapes;
}
