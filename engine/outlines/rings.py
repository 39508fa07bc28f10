"""Many closed rings in flat arrays, so that NumPy can work on all of them at once.

A point is the complex number x + iy, and a direction is a complex number of length 1. Dividing by
a direction gives the distance along it as the real part, and the distance across it as the
imaginary part. The roof lies on the positive side of every side of a ring: outer rings run
clockwise on screen, and the rings of courtyards run the other way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely


@dataclass(frozen=True)
class Rings:
    """R rings of P points in all. No ring repeats its first point."""

    #: (P,) complex, ring after ring.
    points: np.ndarray
    #: (R,) how many points each ring has.
    counts: np.ndarray
    #: (R,) ascending: the polygon that each ring bounds. A polygon's outer ring comes first.
    owners: np.ndarray

    @classmethod
    def of(cls, polygons: np.ndarray) -> Rings:
        """The rings of (N,) shapely polygons."""
        rings, owners = shapely.get_rings(shapely.orient_polygons(polygons), return_index=True)
        counts = shapely.get_num_coordinates(rings)
        points = as_complex(shapely.get_coordinates(rings))
        return cls(np.delete(points, np.cumsum(counts) - 1), counts - 1, owners)

    def polygons(self, count: int) -> np.ndarray:
        """(count,) shapely polygons, perhaps invalid. An owner with no outer ring is empty."""
        polygons = np.full(count, shapely.Polygon())
        rings = self.select(self.counts >= 3)
        if len(rings.counts):
            closed = shapely.linearrings(as_xy(rings.points), indices=rings.ring_of_point)
            shapely.polygons(closed, indices=rings.owners, out=polygons)
        return polygons

    @cached_property
    def starts(self) -> np.ndarray:
        """(R,) the index of each ring's first point."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def ring_of_point(self) -> np.ndarray:
        """(P,) the ring that each point belongs to."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def owner_of_point(self) -> np.ndarray:
        """(P,) the polygon that each point belongs to."""
        return np.repeat(self.owners, self.counts)

    @cached_property
    def following(self) -> np.ndarray:
        """(P,) the index of the next point round the ring."""
        following = np.arange(1, len(self.points) + 1)
        filled = self.counts > 0
        following[(self.starts + self.counts - 1)[filled]] = self.starts[filled]
        return following

    @cached_property
    def preceding(self) -> np.ndarray:
        """(P,) the index of the point before."""
        preceding = np.empty_like(self.following)
        preceding[self.following] = np.arange(len(self.points))
        return preceding

    @cached_property
    def sides(self) -> np.ndarray:
        """(P,) complex: the step from each point to the next."""
        return self.points[self.following] - self.points

    @cached_property
    def centres(self) -> np.ndarray:
        """(R,) complex: the mean position along each ring."""
        lengths = np.abs(self.sides)
        middles = self.points + self.sides / 2
        return self.sums(middles * lengths) / self.sums(lengths).clip(min=1e-9)

    @cached_property
    def areas(self) -> np.ndarray:
        """(R,) the area inside each ring, negative for a courtyard."""
        spokes = self.points - self.points[self.starts[self.ring_of_point]]
        return self.sums((spokes.conj() * self.sides).imag) / 2

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(R,) the sum of (P,) values over each ring."""
        return sum_by(self.ring_of_point, values, len(self.counts))

    def largest(self, values: np.ndarray) -> np.ndarray:
        """(R,) the index of the point at which (P,) values peak in each ring."""
        return peak_by_span(values, self.starts)

    def at(self, points: np.ndarray) -> Rings:
        """The same rings through other points."""
        return replace(self, points=points)

    def select(self, chosen: np.ndarray) -> Rings:
        """The rings for which (R,) `chosen` is true."""
        return Rings(
            self.points[chosen[self.ring_of_point]], self.counts[chosen], self.owners[chosen]
        )

    def resampled(self, spacing: float, least: int, most: int) -> Rings:
        """Evenly spaced points, from `least` to `most` of them in a ring.

        They are counted from the point farthest from the centre, which is nearly always a corner,
        and is the same however the ring is turned, mirrored or numbered.
        """
        lengths = np.abs(self.sides)
        perimeters = self.sums(lengths)
        travelled = np.cumsum(lengths) - lengths
        farthest = self.largest(np.abs(self.points - self.centres[self.ring_of_point]))
        counts = np.round(perimeters / spacing).astype(int).clip(least, most)
        even = Rings(np.empty(counts.sum(), complex), counts, self.owners)
        ring = even.ring_of_point
        shares = (np.arange(len(ring)) - even.starts[ring] + 0.5) / counts[ring]
        first_share = (travelled[farthest] - travelled[self.starts]) / perimeters
        wanted = travelled[self.starts][ring] + (shares + first_share[ring]) % 1 * perimeters[ring]
        side = np.searchsorted(travelled, wanted, side="right") - 1
        # Rounding can carry a ring's very last point into the next ring.
        side = side.clip(max=(self.starts + self.counts - 1)[ring])
        return even.at(self.points[side] + unit(self.sides[side]) * (wanted - travelled[side]))


def as_complex(xy: np.ndarray) -> np.ndarray:
    """(..., 2) x, y as (...) complex."""
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: np.ndarray) -> np.ndarray:
    """(...) complex as (..., 2) x, y."""
    return np.stack([points.real, points.imag], axis=-1)


def values_at(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """An (H, W, ...) picture's values at complex points, as floats. Its edge goes on beyond it."""
    rows = points.imag.astype(int).clip(0, picture.shape[0] - 1)
    columns = points.real.astype(int).clip(0, picture.shape[1] - 1)
    return picture[rows, columns].astype(float)


def unit(steps: np.ndarray) -> np.ndarray:
    """The direction of each complex step. A step of no length points along x."""
    lengths = np.abs(steps)
    return np.divide(steps, lengths, out=np.ones_like(steps), where=lengths > 0)


def sum_by(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """(count,) the sum of the real or complex `values` in each group."""
    sums = np.zeros(count, values.dtype)
    np.add.at(sums, groups, values)
    return sums


def peak_by_span(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The index of the largest value in each span, from one of ascending `starts` to the next."""
    peaks = np.maximum.reduceat(values, starts)
    at_peak = np.flatnonzero(values == peaks.repeat(np.diff(starts, append=len(values))))
    return at_peak[np.searchsorted(at_peak, starts)]


def corners_between(
    walls: Rings, directions: np.ndarray, near: np.ndarray, reach: np.ndarray | float
) -> Rings:
    """The corner at which each wall starts.

    A wall is the line through one of `walls.points` in one of (P,) `directions`. It should start
    close to its point of (P,) `near`. Where it crosses the wall before it more than `reach` from
    there, as walls that are almost parallel do, a short step joins the two.
    """
    before = walls.preceding
    start = walls.points + directions * ((near - walls.points) / directions).real
    points, turned = walls.points[before], directions[before]
    end = points + turned * ((near - points) / turned).real
    sines = (directions / turned).imag
    apart = ((end - start) / turned).imag
    cross = np.abs(apart) < reach * np.abs(sines)
    start[cross] += directions[cross] * apart[cross] / sines[cross]
    stepped = ~cross & (np.abs(end - start) > 1e-6)
    corners = np.insert(start, np.flatnonzero(stepped), end[stepped])
    return Rings(corners, walls.counts + walls.sums(stepped.astype(int)), walls.owners)
