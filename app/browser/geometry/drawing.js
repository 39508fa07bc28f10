// Right angles while drawing. The first wall of a shape gives the direction of all the others.

import { bearing, ground, plus, stepAcross } from "./shapes.js";

const EXACT = 1e-6;

/** Conversions between scene pixels and [along, across] the wall a–b. */
function frameOf(a, b) {
  const angle = bearing(a, b);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return {
    into(point) {
      const [x, y] = [point[0] - a[0], (point[1] - a[1]) * ground.aspect];
      return [x * cos + y * sin, y * cos - x * sin];
    },
    outOf([along, across]) {
      return [a[0] + along * cos - across * sin, a[1] + (along * sin + across * cos) / ground.aspect];
    },
  };
}

/** The corners of the rectangle on the wall a–b whose far wall passes through c. */
export function rectangle(a, b, c) {
  const step = stepAcross(a, b, b, c);
  return [a, b, plus(b, step), plus(a, step)];
}

/** The next corner after `corners` nearest to `point`, lined up with an earlier one within `reach`. */
export function atRightAngle(corners, point, reach) {
  if (corners.length < 2) return point;
  const frame = frameOf(corners[0], corners[1]);
  const earlier = corners.map(frame.into);
  const [last, wanted] = [earlier.pop(), frame.into(point)];
  const axis = Math.abs(wanted[0] - last[0]) > Math.abs(wanted[1] - last[1]) ? 0 : 1;
  const level = earlier.find((corner) => Math.abs(corner[axis] - wanted[axis]) <= reach) ?? wanted;
  return frame.outOf(axis === 0 ? [level[0], last[1]] : [last[0], level[1]]);
}

/** The ring that closes three or more `corners` with right angles, if the last wall holds one. */
export function closedAtRightAngles(corners) {
  const frame = frameOf(corners[0], corners[1]);
  const [before, last] = corners.slice(-2).map(frame.into);
  if (Math.abs(last[0]) < EXACT || Math.abs(last[1]) < EXACT) return corners;
  if (Math.abs(last[0] - before[0]) < EXACT) return [...corners, frame.outOf([0, last[1]])];
  if (Math.abs(last[1] - before[1]) < EXACT) return [...corners.slice(0, -1), frame.outOf([0, last[1]])];
  return corners;
}
