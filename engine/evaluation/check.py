"""Whether a retrained model beats its parent, on ground that neither trained on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from rooftrace.engine.evaluation.matching import Comparison

LEAST_BUILDINGS = 15
_RESAMPLES = 2000
_NEIGHBOURHOOD_METRES = 20
_INTERVAL_PERCENTILES = (10, 90)


@dataclass(frozen=True)
class Check:
    """The verdict, with a `reason` to show and the number of held-out `buildings` behind it."""

    outcome: Literal["better", "not better", "unjudged"]
    reason: str
    buildings: int
    #: Building F1 of the parent and the child, and an 80% interval on the gain.
    before: float | None = None
    after: float | None = None
    interval: tuple[float, float] | None = None


def judge(
    parent: list[Comparison], child: list[Comparison], gsds: list[float], held_out_share: float
) -> Check:
    """Compare two models' results on the same held-out pictures."""
    buildings = int(sum(each.buildings.tp + each.buildings.fn for each in parent))
    if buildings < LEAST_BUILDINGS:
        more = round((LEAST_BUILDINGS - buildings) / held_out_share)
        reason = (
            f"Too little truth to judge: {buildings} buildings lie on held-out ground and "
            f"{LEAST_BUILDINGS} are needed. Finish cells with about {more} more buildings."
        )
        return Check("unjudged", reason, buildings)
    counts = np.concatenate(
        [_neighbourhoods(pair, gsd) for *pair, gsd in zip(parent, child, gsds, strict=True)]
    )
    before, after = _f1(counts.sum(axis=0)).tolist()
    # Errors next to each other go together, so neighbourhoods are resampled and not buildings.
    draws = np.random.default_rng(0).multinomial(
        len(counts), [1 / len(counts)] * len(counts), _RESAMPLES
    )
    gains = np.diff(_f1(np.tensordot(draws, counts, 1)))
    low, high = np.percentile(gains, _INTERVAL_PERCENTILES).tolist()
    change = (
        f"building F1 went from {before:.2f} to {after:.2f} on {buildings} held-out buildings "
        f"(80% interval on the gain: {low:+.2f} to {high:+.2f})."
    )
    if low > 0:
        return Check("better", f"Better: {change}", buildings, before, after, (low, high))
    lead = "The gain could be chance" if after > before else "Not better"
    return Check("not better", f"{lead}: {change}", buildings, before, after, (low, high))


def _neighbourhoods(comparisons: list[Comparison], gsd: float) -> np.ndarray:
    """(squares, models, 2): true positives and errors in each small square of one picture."""
    shapes, columns = [], []
    for model, comparison in enumerate(comparisons):
        found, truth = comparison.pairs.T
        hits = comparison.truth[truth[comparison.tp[found]]]
        errors = [*comparison.found[comparison.fp], *comparison.truth[comparison.fn]]
        shapes += [*hits, *errors]
        columns += [2 * model] * len(hits) + [2 * model + 1] * len(errors)
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    squares, square = np.unique(centres * gsd // _NEIGHBOURHOOD_METRES, axis=0, return_inverse=True)
    counts = np.zeros((len(squares), 2 * len(comparisons)))
    np.add.at(counts, (square.ravel(), np.array(columns, dtype=int)), 1)
    return counts.reshape(len(squares), len(comparisons), 2)


def _f1(counts: np.ndarray) -> np.ndarray:
    hits, errors = counts[..., 0], counts[..., 1]
    return 2 * hits / np.maximum(2 * hits + errors, 1)
