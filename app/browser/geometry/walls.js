// Changing corners and walls, for a shape and for the neighbours that share them.

import { bearing, cornersOf, distance, minus, moved, nearestOnWall, plus, shapeOf, stepAcross, wallsOf } from "./shapes.js";

/** Points this near are one. It covers the rounding of what the server sends. */
const TOUCH = 0.15;
/** A wall that carries on within this angle of a dragged one stays, and a wing grows between. */
const STRAIGHT_ON = Math.PI / 6;

const isSame = (a, b) => distance(a, b) < TOUCH;
const isOn = (a, b, point) => isSame(nearestOnWall(a, b, point), point);

function withRings(shape, change) {
  return shapeOf(shape.rings.map((ring, index) => change(cornersOf(ring), index).flat()), shape);
}

/** A copy with a corner at `point` on each wall that passes through it. */
export function withCorner(shape, point) {
  return withRings(shape, (corners) =>
    corners.flatMap((a, index) => {
      const b = corners[(index + 1) % corners.length];
      return isOn(a, b, point) && !isSame(a, point) && !isSame(b, point) ? [a, point] : [a];
    }),
  );
}

/** A copy without one corner. A courtyard of three goes whole; an outer ring of three gives null. */
export function withoutCorner(shape, ring, index) {
  if (shape.rings[ring].length > 6) {
    return withRings(shape, (corners, r) => corners.filter((_, c) => r !== ring || c !== index));
  }
  return ring === 0 ? null : shapeOf(shape.rings.filter((_, r) => r !== ring), shape);
}

/** Copies of those of `shapes` that have a corner at `from`, with it at `to`. */
export function withCornerMoved(shapes, from, to) {
  const sharing = shapes.filter((shape) => wallsOf(shape).some(({ a }) => isSame(a, from)));
  return sharing.map((shape) => moved(shape, (corner) => (isSame(corner, from) ? to : corner)));
}

/** Those of `shapes` that have a stretch of wall on a–b, with corners where that stretch ends. */
export function sharingWall(shapes, a, b) {
  const runsAlong = (wall) => isOn(a, b, wall.a) && isOn(a, b, wall.b) && !isSame(wall.a, wall.b);
  return shapes.map((shape) => withCorner(withCorner(shape, a), b)).filter((shape) => wallsOf(shape).some(runsAlong));
}

/** A copy in which the stretches of wall on a–b have gone to `move(corner)`. */
export function withWallMoved(shape, a, b, move) {
  return withRings(shape, (corners) =>
    corners.flatMap((corner, index) => {
      const [before, after] = [corners.at(index - 1), corners[(index + 1) % corners.length]];
      const [arrives, leaves] = [isOn(a, b, before), isOn(a, b, after)];
      if (!isOn(a, b, corner) || !(arrives || leaves)) return [corner];
      const carriesOn = Math.cos(bearing(before, corner) - bearing(corner, after)) > Math.cos(STRAIGHT_ON);
      if ((arrives && leaves) || !carriesOn) return [move(corner)];
      return leaves ? [corner, move(corner)] : [move(corner), corner];
    }),
  );
}

/**
 * The `move` for dragging the wall a–b from `from` to `to`: square to itself or, if it comes to lie
 * along one of the walls `guides` within `reach`, onto that.
 */
export function wallMove(a, b, from, to, guides, reach) {
  const step = stepAcross(a, b, from, to);
  const ends = [plus(a, step), plus(b, step)];
  const toLine = (guide, point) => stepAcross(guide.a, guide.b, point, guide.a);
  const gap = (guide) => Math.max(...ends.map((end) => distance(toLine(guide, end), [0, 0])));
  const isBeside = (guide) =>
    Math.abs(Math.sin(bearing(a, b) - bearing(guide.a, guide.b))) < 0.2 &&
    (ends.some((end) => distance(nearestOnWall(guide.a, guide.b, end), end) <= reach) ||
      distance(nearestOnWall(...ends, guide.a), guide.a) <= reach);
  const [guide] = guides.filter((each) => isBeside(each) && gap(each) <= reach).sort((p, q) => gap(p) - gap(q));
  if (!guide) return (corner) => plus(corner, step);
  // Square to the dragged wall still, so that the walls beside it keep their direction.
  return (corner) => {
    const start = plus(corner, step);
    const wanted = toLine(guide, start);
    const across = stepAcross(a, b, [0, 0], wanted);
    const stretch = (distance(wanted, [0, 0]) / (distance(across, [0, 0]) || 1)) ** 2;
    return plus(start, [across[0] * stretch, across[1] * stretch]);
  };
}

/** The step that a drag has made, added to `point`. */
export function dragged(point, from, to) {
  return plus(point, minus(to, from));
}
