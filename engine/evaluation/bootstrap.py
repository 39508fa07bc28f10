"""Figures with intervals, from drawing each place's pictures again with replacement.

A figure here is a (1 + DRAWS,) array: its value on the pictures as they are, then in each draw.
Every model gets the same draws, so the difference of two such arrays is a paired comparison.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np

from rooftrace.engine.evaluation.matching import Tally
from rooftrace.engine.evaluation.ranking import RECALLS, Ranking

DRAWS = 500


@dataclass(frozen=True)
class Interval:
    """A figure, and the range that holds the middle 95% of its draws."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, figure: np.ndarray) -> "Interval":
        """From a (1 + DRAWS,) figure."""
        low, high = np.percentile(figure[1:], [2.5, 97.5])
        return cls(float(figure[0]), float(low), float(high))


def draw_weights(places: list[str]) -> np.ndarray:
    """(1 + DRAWS, pictures): how much each picture counts in each draw, given its place.

    Of a place's n pictures, n - 1 are drawn and scaled up to n. Drawing n would understate the
    spread in places that have few. A place with one picture adds no spread.
    """
    rng, names = np.random.default_rng(0), np.array(places)
    weights = np.ones((1 + DRAWS, len(places)))
    for place in dict.fromkeys(places):
        count = int((names == place).sum())
        if count > 1:
            drawn = rng.multinomial(count - 1, np.full(count, 1 / count), DRAWS)
            weights[1:, names == place] = drawn * count / (count - 1)
    return weights


def tally_figure(
    figure: Callable[[Tally], float], tallies: list[Tally], weights: np.ndarray
) -> np.ndarray:
    """`figure` of the sum of the pictures' tallies, under each row of (draws, pictures) weights."""
    sums = weights @ np.array([astuple(tally) for tally in tallies], float)
    return np.array([figure(Tally(*counts)) for counts in sums.tolist()])


def average_recall(rankings: list[Ranking], weights: np.ndarray) -> np.ndarray:
    """COCO's AR of the pictures' rankings, under each row of (draws, pictures) weights."""
    found = [np.nansum(each.verdicts, axis=1).mean() for each in rankings]
    return weights @ found / _truths(rankings, weights)


def average_precision(rankings: list[Ranking], weights: np.ndarray) -> np.ndarray:
    """COCO's AP of the pictures' rankings, under each row of (draws, pictures) weights."""
    joined = Ranking.join(rankings)
    order = np.argsort(-joined.scores, kind="stable")
    pictures = np.repeat(np.arange(len(rankings)), [len(each.scores) for each in rankings])
    shape_weights, truths = weights[:, pictures[order]], _truths(rankings, weights)
    by_iou = [_area_under_curve(row[order], shape_weights, truths) for row in joined.verdicts]
    return np.mean(by_iou, axis=0)


def _truths(rankings: list[Ranking], weights: np.ndarray) -> np.ndarray:
    return np.maximum(weights @ [each.truths for each in rankings], 1e-9)


def _area_under_curve(verdicts: np.ndarray, weights: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """AP at one IoU, from (N,) verdicts in order of score and their (draws, N) weights."""
    true = verdicts == 1
    if not true.any():
        return np.zeros(len(weights))
    found = weights[:, true].cumsum(axis=1)
    judged = (weights * (verdicts >= 0)).cumsum(axis=1)[:, true]
    precisions = found / np.maximum(judged, 1e-9)
    best = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
    # Each true shape answers for the steps of recall that it is the first to reach.
    reached = np.searchsorted(RECALLS, found / truths[:, None], side="right")
    return (np.diff(reached, axis=1, prepend=0) * best).sum(axis=1) / len(RECALLS)
