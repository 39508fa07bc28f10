"""Cutting contours into straight runs, each of which becomes a wall.

A dynamic programme finds the cheapest cut. A run costs the squared distance of its points from its
line, summed along its length, plus a price for being a wall at all. Its line is along the
building's direction, across it, or, at a higher price, at whatever slant fits best.
"""

import numpy as np

from rooftrace.engine.outlines.rings import Rings, peak_by_span

ALONG, ACROSS, SLANTED = range(3)
# Any two points lie on a line, so fewer than this say nothing of a slant.
_LEAST_SLANTED_POINTS = 4
# What a slanted run pays for each point of no weight: in doubt, a corner is a right angle.
_DOUBT_PRICE = 1.5
_ROUNDING = 4 * np.finfo(np.float32).eps
_NEVER = np.float32(np.inf)


def cut_into_runs(
    contours: Rings, weights: np.ndarray, wall_prices: np.ndarray, slant_prices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The index of each run's first point, ascending, and the kind of each run.

    `contours` are evenly spaced, start at a corner, and are centred and turned so that their
    building's direction is x. Each point's squared distance is multiplied by its one of (P,)
    `weights`, and the (R,) prices are in the same units.
    """
    # Longest first, so that the rings that are not yet finished are always the leading columns.
    order = np.argsort(-contours.counts, kind="stable")
    counts = contours.counts[order]
    moments = _running_moments(contours, weights, order)
    prices = np.stack([wall_prices, wall_prices, slant_prices])[:, order].astype(np.float32)
    # On a very large roof, rounding in the sums alone would pay for walls.
    prices += _ROUNDING * moments[3:5, counts, np.arange(len(counts))].sum(axis=0)

    # The least cost up to each point, if a run of each kind ends there, or is to start there.
    costs = np.zeros((3, counts[0] + 1, len(counts)), np.float32)
    openings = np.zeros_like(costs)
    steps = np.arange(counts[0], dtype=np.float32)[:, None]
    for end in range(1, counts[0] + 1):
        rings = np.count_nonzero(counts >= end)
        runs = moments[:, end, None, :rings] - moments[:, :end, :rings]
        totals = _misfits(runs, sizes=end - steps[:end]) + openings[:, :end, :rings]
        costs[:, end, :rings] = along, across, slanted = totals.min(axis=1) + prices[:, :rings]
        openings[ALONG, end, :rings] = np.minimum(across, slanted)
        openings[ACROSS, end, :rings] = np.minimum(along, slanted)
        openings[SLANTED, end, :rings] = np.minimum(np.minimum(along, across), slanted)

    columns, firsts, kinds = _trace_back(costs, openings, moments, counts)
    firsts = contours.starts[order[columns]] + firsts
    ascending = np.argsort(firsts)
    return firsts[ascending], kinds[ascending]


def _running_moments(contours: Rings, weights: np.ndarray, order: np.ndarray) -> np.ndarray:
    """(6, K + 1, R) weighted sums of 1, x, y, x², y² and xy over each ring's first points."""
    steps = np.arange(contours.counts.max())[:, None]
    index = contours.starts[order] + steps % contours.counts[order]
    x, y = contours.points.real, contours.points.imag
    terms = (weights * np.stack([np.ones_like(x), x, y, x * x, y * y, x * y])).astype(np.float32)
    return np.pad(terms[:, index].cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))


def _misfits(moments: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(3, ...) summed squared distances from each kind of line, for runs of `sizes` points."""
    weight, x, y, xx, yy, xy = moments
    mean_x, mean_y = x / weight, y / weight
    spread_x, spread_y, covariance = xx - x * mean_x, yy - y * mean_y, xy - x * mean_y
    # The smaller eigenvalue of the points' scatter matrix.
    slanted = (spread_x + spread_y) / 2 - np.sqrt((spread_x - spread_y) ** 2 / 4 + covariance**2)
    slanted += _DOUBT_PRICE * (sizes - weight)
    slanted += np.where(sizes < _LEAST_SLANTED_POINTS, _NEVER, 0)
    return np.stack([spread_y, spread_x, slanted])


def _trace_back(
    costs: np.ndarray, openings: np.ndarray, moments: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, first point and kind of every run on each column's cheapest path.

    Finding each run's start again is much quicker than noting it for every end on the way there.
    """
    columns, ends = np.arange(len(counts)), counts
    later_kinds = np.full(len(counts), SLANTED)
    found = []
    while len(columns):
        options = costs[:, ends, columns]
        for kind in (ALONG, ACROSS):
            options[kind, later_kinds == kind] = _NEVER
        kinds = options.argmin(axis=0)
        firsts = _best_starts(openings, moments, columns, ends, kinds)
        found.append(np.stack([columns, firsts, kinds]))
        unfinished = firsts > 0
        columns, ends, later_kinds = columns[unfinished], firsts[unfinished], kinds[unfinished]
    columns, firsts, kinds = np.concatenate(found, axis=1)
    return columns, firsts, kinds


def _best_starts(
    openings: np.ndarray,
    moments: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
) -> np.ndarray:
    """Where the cheapest run of each column's kind, up to its end, starts."""
    offsets = np.cumsum(ends) - ends
    run = np.repeat(np.arange(len(ends)), ends)
    starts = np.arange(len(run)) - offsets[run]
    cells = starts * moments.shape[2] + columns[run]
    at_starts = moments.reshape(6, -1).take(cells, axis=1)
    at_ends = moments[:, ends, columns].repeat(ends, axis=1)
    totals = _misfits(at_ends - at_starts, (ends[run] - starts).astype(np.float32))
    totals += openings.reshape(3, -1).take(cells, axis=1)
    return peak_by_span(-totals[kinds[run], np.arange(len(run))], offsets) - offsets
