// Snapping a point to other shapes. Each function gives undefined when nothing is within reach.

import { nearest, nearestOnWall, wallsOf } from "./shapes.js";

/** The nearest corner, as `at` with its wall's properties. */
export function cornerNear(shapes, point, reach) {
  const corners = shapes.flatMap((shape) => wallsOf(shape).map((wall) => ({ ...wall, shape, at: wall.a })));
  return nearest(corners, point, reach);
}

/** The nearest point of a wall, as `at` with that wall's properties. */
export function wallNear(shapes, point, reach) {
  const points = shapes.flatMap((shape) =>
    wallsOf(shape).map((wall) => ({ ...wall, shape, at: nearestOnWall(wall.a, wall.b, point) })),
  );
  return nearest(points, point, reach);
}

/** A corner if one is near, else a point of a wall, else `point` itself. */
export function snapped(shapes, point, reach) {
  return (cornerNear(shapes, point, reach) ?? wallNear(shapes, point, reach))?.at ?? point;
}
