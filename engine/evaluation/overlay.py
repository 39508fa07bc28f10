"""The colour that each shape gets, and pictures of the result."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from rooftrace.engine.evaluation.matching import Comparison, Matcher, clip
from rooftrace.engine.outlines.pairing import Links
from rooftrace.engine.outlines.rasterise import fill, rgb, stroke

# One letter a shape, so that a whole scene's verdicts travel to the browser as a short string.
HIDDEN, TP, FP, FN, PLAIN, DISPUTED = "-tfnod"
NAMES = {
    TP: "Found (TP)",
    FP: "False (FP)",
    FN: "Missed (FN)",
    PLAIN: "Outline, not scored",
    DISPUTED: "The models disagree",
}
PALETTE = {TP: "#22c55e", FP: "#ef4444", FN: "#facc15", PLAIN: "#22d3ee", DISPUTED: "#e879f9"}
#: From Okabe and Ito's colours.
SAFE_PALETTE = {TP: "#56b4e9", FP: "#d55e00", FN: "#f0e442", PLAIN: "#ffffff", DISPUTED: "#cc79a7"}


@dataclass(frozen=True)
class Verdicts:
    """A letter for each of a comparison's found shapes, and for each of its true ones."""

    found: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, comparison: Comparison, disputed: np.ndarray | bool = False) -> "Verdicts":
        """`disputed` is boolean over the found shapes, and counts only for unjudged ones."""
        found = np.full(len(comparison.found), PLAIN)
        found[disputed] = DISPUTED
        found[comparison.tp], found[comparison.fp] = TP, FP
        return cls(found, np.where(comparison.fn, FN, HIDDEN))


class Dispute:
    """Where there is no truth, a model's shapes that the other's do not match are disputed."""

    def __init__(self, own: Matcher, other: Matcher) -> None:
        self._own, self._other, self._unjudged = own, other, np.flatnonzero(~own.inside)
        self._links = Links(own.found[self._unjudged], other.found)

    def at(self, threshold: float, other_threshold: float) -> np.ndarray:
        """Boolean over the shapes that score `threshold` or more."""
        shown, (ours, theirs) = self._own.scores >= threshold, self._links.pairs.T
        both = shown[self._unjudged[ours]] & (self._other.scores[theirs] >= other_threshold)
        disputed = ~self._own.inside
        disputed[self._unjudged[self._links.pair_up(both)[0][:, 0]]] = False
        return disputed[shown]


def paint_overlay(
    pixels: np.ndarray,
    scale: float,
    comparison: Comparison,
    verdicts: Verdicts,
    palette: dict[str, str],
    opacity: float,
    per_pixel: bool,
) -> np.ndarray:
    """`pixels`, which show the scene at `scale` times its size, with the verdicts on top."""
    colours = {verdict: rgb(colour) for verdict, colour in palette.items()}

    def scaled(outlines: np.ndarray) -> np.ndarray:
        return shapely.transform(outlines, lambda points: points * scale)

    outlines = scaled(np.concatenate([comparison.found, comparison.truth]))
    letters = np.concatenate([verdicts.found, verdicts.truth])
    tinted = pixels.copy()
    if per_pixel:
        found, truth = np.zeros((2, *pixels.shape[:2]), np.uint8)
        fill(found, scaled(clip(comparison.found, comparison.complete)), 1)
        fill(truth, scaled(clip(comparison.truth, comparison.complete)), 1)
        for verdict, where in ((TP, found & truth), (FP, found > truth), (FN, found < truth)):
            tinted[where > 0] = colours[verdict]
    drawn = (PLAIN, DISPUTED) if per_pixel else (FN, PLAIN, DISPUTED, TP, FP)
    for verdict in drawn:
        if verdict != PLAIN:
            fill(tinted, outlines[letters == verdict], colours[verdict])
    result = cv2.addWeighted(tinted, opacity, pixels, 1 - opacity, 0)
    for verdict in drawn:
        stroke(result, outlines[letters == verdict], colours[verdict])
    return result
