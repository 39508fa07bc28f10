import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { atRightAngle, closedAtRightAngles, rectangle } from "../../../../app/browser/geometry/drawing.js";
import { placeOf, roundLength } from "../../../../app/browser/geometry/places.js";
import * as shapes from "../../../../app/browser/geometry/shapes.js";
import { snapped } from "../../../../app/browser/geometry/snapping.js";
import * as walls from "../../../../app/browser/geometry/walls.js";

const box = (...edges) => shapes.boxShape(edges);
const corners = (shape) => shapes.cornersOf(shape.rings[0]);

afterEach(() => (shapes.ground.aspect = 1));

function assertNear(actual, expected) {
  const [got, wanted] = [actual, expected].map((each) => [each].flat(3));
  assert.equal(got.length, wanted.length, `${got} is not ${wanted}`);
  got.forEach((value, index) => assert.ok(Math.abs(value - wanted[index]) < 1e-6, `${got} is not ${wanted}`));
}

function assertRightAngles(ring) {
  ring.forEach((corner, index) => {
    const turn = shapes.bearing(ring.at(index - 1), corner) - shapes.bearing(corner, ring[(index + 1) % ring.length]);
    assertNear(Math.cos(turn), 0);
  });
}

function area(shape) {
  return shapes.wallsOf(shape).reduce((sum, { a, b }) => sum + (a[0] * b[1] - a[1] * b[0]) / 2, 0);
}

/** Runs `check(random)` on seeded cases, with pixels of many proportions. */
function forMany(check) {
  let seed = 1;
  const random = (least, most) => least + ((seed = (seed * 48271) % 2147483647) / 2147483647) * (most - least);
  for (let run = 0; run < 200; run++) {
    shapes.ground.aspect = random(0.5, 2);
    check(random);
  }
}

function dragWall(all, a, b, to, guides = []) {
  const move = walls.wallMove(a, b, a, to, guides, 2);
  return walls.sharingWall(all, a, b).map((shape) => walls.withWallMoved(shape, a, b, move));
}

test("a courtyard is not part of its building", () => {
  const hollow = shapes.shapeOf([...box(0, 0, 30, 30).rings, ...box(10, 10, 20, 20).rings]);
  assert.deepEqual([[5, 5], [15, 15], [35, 5]].map((point) => shapes.contains(hollow, point)), [true, false, false]);
});

test("rectangles have right angles on the ground, also when turned", () =>
  forMany((random) => {
    const point = () => [random(0, 100), random(0, 100)];
    const shape = shapes.shapeOf([rectangle(point(), point(), point()).flat()]);
    const [turned] = shapes.turned([shape], random(-3, 3));
    for (const each of [shape, turned]) assertRightAngles(corners(each));
    assertNear(area(turned), area(shape));
  }));

test("unsteady clicks round an L give six right angles, from five clicks or six", () =>
  forMany((random) => {
    const [ell] = shapes.turned([shapes.shapeOf([[0, 0, 40, 0, 40, 40, 90, 40, 90, 80, 0, 80]])], random(-3, 3));
    for (const count of [5, 6]) {
      const placed = [];
      for (const [x, y] of corners(ell).slice(0, count)) {
        placed.push(atRightAngle(placed, [x + random(-1, 1), y + random(-1, 1)], 2));
      }
      const ring = closedAtRightAngles(placed);
      assert.equal(ring.length, 6);
      assertRightAngles(ring);
      ring.forEach((corner, index) => assert.ok(shapes.distance(corner, corners(ell)[index]) < 15));
    }
  }));

test("a polygon whose last wall is free closes straight", () => {
  const triangle = [[0, 0], [40, 0], [20, 30]];
  assert.deepEqual(closedAtRightAngles(triangle), triangle);
});

test("a corner attracts before a wall, and nothing beyond reach", () => {
  const all = [box(0, 0, 20, 20)];
  assertNear([[19, 0.5], [10, 1], [10, 5]].map((point) => snapped(all, point, 2)), [[20, 0], [10, 0], [10, 5]]);
});

test("a dragged wall moves square to itself, and between two added corners pulls out a wing", () => {
  const house = box(0, 0, 40, 20);
  assertNear(dragWall([house], [40, 0], [40, 20], [50, 7])[0].rings, box(0, 0, 50, 20).rings);
  const marked = walls.withCorner(walls.withCorner(house, [10, 20]), [20, 20]);
  const [winged] = dragWall([marked], [20, 20], [10, 20], [22, 35]);
  assertNear(winged.rings, [0, 0, 40, 0, 40, 20, 20, 20, 20, 35, 10, 35, 10, 20, 0, 20]);
});

test("a shared wall moves for both buildings, however much of it they share", () =>
  forMany((random) => {
    const [top, bottom, angle] = [random(-15, 8), random(12, 35), random(-3, 3)];
    if ([top, bottom - 20].some((offset) => Math.abs(offset) < 0.5)) return;
    const [house, neighbour, far] = shapes.turned([box(0, 0, 40, 20), box(40, top, 70, bottom), box(45, 60, 60, 70)], angle);
    const [origin, a, b] = corners(house);
    const share = random(-0.2, 0.2);
    const to = a.map((value, axis) => value + share * (value - origin[axis]));
    const changed = dragWall([house, neighbour, far], a, b, to);
    assert.equal(changed.length, 2);
    const [movedA, movedB] = corners(changed[0]).slice(1, 3);
    assert.equal(walls.sharingWall([changed[1]], movedA, movedB).length, 1);
    assert.ok((area(changed[0]) - area(house)) * (area(changed[1]) - area(neighbour)) < 0);
  }));

test("a dragged wall comes to lie on a neighbour's that is not quite parallel", () => {
  const guides = shapes.wallsOf(shapes.shapeOf([[50, -10, 80, -10, 80, 30, 51, 30]]));
  const [moved] = dragWall([box(0, 0, 40, 20)], [40, 0], [40, 20], [49.5, 0], guides);
  assertNear(moved.rings, [0, 0, 50.25, 0, 50.75, 20, 0, 20]);
});

test("a shared corner moves for all that have it", () => {
  const changed = walls.withCornerMoved([box(0, 0, 9, 9), box(9, 9, 20, 20), box(9, 0, 20, 20)], [9, 9], [10, 11]);
  assertNear(changed.map((shape) => shape.box), [[0, 0, 10, 11], [9, 9, 20, 20]]);
});

test("removing corners stops at a triangle, and takes a courtyard away whole", () => {
  const triangle = walls.withoutCorner(box(0, 0, 30, 30), 0, 1);
  assertNear(triangle.rings, [0, 0, 30, 30, 0, 30]);
  assert.equal(walls.withoutCorner(triangle, 0, 0), null);
  const hollow = shapes.shapeOf([...box(-9, -9, 40, 40).rings, ...triangle.rings]);
  assert.equal(walls.withoutCorner(hollow, 1, 0).rings.length, 1);
});

test("coordinates are interpolated, also across the antimeridian, and scale bars are round", () => {
  const scene = { width: 100, height: 50, controlPoints: [[[179, 10], [181, 10]], [[179, 8], [181, 8]]] };
  assertNear([placeOf([25, 25], scene), placeOf([75, 0], scene)], [[179.5, 9], [-179.5, 10]]);
  assertNear([0.7, 19, 20, 4999].map(roundLength), [0.5, 10, 20, 2000]);
});
