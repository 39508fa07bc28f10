"""Slower, surer detection: the same window in all eight flips and quarter turns."""

from itertools import product

import numpy as np
import shapely

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.models.base import LEAST_SCORE, MapModel
from rooftrace.engine.models.footprints import Footprints, outline_roofs
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import convex_quads, quads_of, suppress
from rooftrace.engine.outlines.pairing import pair_up

#: Whether to swap the axes, and then the step along y and along x.
_VIEWS = list(product((False, True), (1, -1), (1, -1)))


class ThoroughDetector(Detector):
    """Averages a model's maps over the eight views, and lets them vote on its other shapes."""

    def find(self, pixels: np.ndarray) -> list[Buildings]:
        """The buildings in each of (B, H, W, 3) uint8 windows."""
        return [self._find_in(window) for window in pixels]

    def _find_in(self, window: np.ndarray) -> Buildings:
        model, maps, votes = self.model, np.zeros((), np.float32), []
        for swap, down, across in _VIEWS:
            view = (window.swapaxes(0, 1) if swap else window)[::down, ::across]
            height, width = view.shape[:2]
            (dense,) = self.run_trunk(view[None].copy())
            if isinstance(model, MapModel | Footprints):
                seen = model.maps(dense)[:, :height, :width][:, ::down, ::across]
                maps = maps + (seen.swapaxes(1, 2) if swap else seen) / len(_VIEWS)
            if not isinstance(model, MapModel):
                found = model.quads(dense) if isinstance(model, Footprints) else model.decode(dense)
                steps = np.array([across, down])
                found = found.moved(steps, (steps < 0) * (width, height))
                votes.append(_transposed(found) if swap else found)
        if isinstance(model, MapModel):
            return model.split(np.ascontiguousarray(maps))
        if isinstance(model, Footprints):
            return outline_roofs(vote(votes, as_quads=True), np.ascontiguousarray(maps))
        return vote(votes, model.draws_quads)


def _transposed(found: Buildings) -> Buildings:
    return Buildings(shapely.transform(found.outlines, np.fliplr), found.scores)


def vote(views: list[Buildings], as_quads: bool) -> Buildings:
    """Each building with its mean score over the views and, for quads, its mean corners."""
    every = Buildings.join(views)
    leaders = every[suppress(every.outlines, every.scores)]
    corners = quads_of(leaders.outlines)
    scores, sums = np.zeros(len(leaders)), np.zeros_like(corners)
    for found in views:
        ours, theirs = pair_up(leaders.outlines, found.outlines)[0].T
        scores[ours] += found.scores[theirs]
        quads = quads_of(found.outlines[theirs])
        turns = np.stack([np.roll(quads, turn, axis=1) for turn in range(4)])
        nearest = np.square(turns - corners[ours]).sum(axis=(2, 3)).argmin(axis=0)
        sums[ours] += turns[nearest, np.arange(len(quads))] * found.scores[theirs, None, None]
    outlines = convex_quads(sums / scores[:, None, None]) if as_quads else leaders.outlines
    return Buildings(outlines, scores / len(views)).above(LEAST_SCORE)
