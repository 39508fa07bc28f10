"""The roofs, and the parts of roofs, that a register does not account for."""

from dataclasses import dataclass

import numpy as np
import shapely

from rooftrace.engine.changes.verdicts import UNREGISTERED
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import largest_parts, overlaps, polygonal

# A roof of which the register covers less than this is a building of its own.
_LEAST_COVER = 0.2
# A smaller or thinner rest is eaves, a leaning wall or a loose outline.
_LEAST_REST_M2, _LEAST_REST_SHARE, _LEAST_WIDTH_METRES = 8.0, 0.12, 2.0
# A rest that is larger, beside the registered part, is a neighbour that the model joined to it.
_LARGEST_WING = 1.0


@dataclass(frozen=True)
class Additions:
    """Each array is (N,). Shapes are in the maps' pixels."""

    #: What is not in the register: a whole roof, or a wing.
    parts: np.ndarray
    #: The score of the roof that each was found in.
    scores: np.ndarray
    #: For a wing, the index of the registered shape that it adjoins. Else `UNREGISTERED`.
    hosts: np.ndarray
    #: For a wing, how much it adds to the registered area under its roof, as a share of that.
    growth: np.ndarray
    #: Whether it was cut out of a roof that is partly registered.
    cut_out: np.ndarray
    #: (K,) the scores of the roofs that the register does account for.
    known_scores: np.ndarray


def find_additions(found: Buildings, register: np.ndarray, gsd: float) -> Additions:
    """What the `found` roofs have beyond the (M,) `register`. A pixel is `gsd` metres wide."""
    roofs, shapes, shared = overlaps(found.outlines, register)
    areas = shapely.area(found.outlines)
    covered = np.bincount(roofs, shared, len(found))
    apart = np.flatnonzero(covered < _LEAST_COVER * areas)
    least_rest = np.maximum(_LEAST_REST_M2 / gsd**2, _LEAST_REST_SHARE * areas)
    partly = np.setdiff1d(np.flatnonzero(areas - covered > least_rest), apart)

    # All of a shape that lies mostly under the roof counts, so that a shifted roof gains nothing.
    shape_areas = shapely.area(register)[shapes]
    counted = np.where(shared > shape_areas / 2, shape_areas, shared)
    registered = np.bincount(roofs, counted, len(found))
    partly = partly[areas[partly] - registered[partly] > least_rest[partly]]
    rests = _rests(found.outlines, partly, roofs, register[shapes], _LEAST_WIDTH_METRES / gsd)
    large = shapely.area(rests) > least_rest[partly]
    partly, rests = partly[large], rests[large]
    growth = np.minimum(shapely.area(rests), (areas - registered)[partly]) / registered[partly]

    hosts = np.full(len(found), UNREGISTERED)
    by_share = np.argsort(shared, kind="stable")
    hosts[roofs[by_share]] = shapes[by_share]
    hosts[apart] = hosts[partly[growth > _LARGEST_WING]] = UNREGISTERED
    # The smallest, sheds and fragments, score low everywhere and say little about the imagery.
    known = np.flatnonzero(covered > areas / 2)
    known = known[np.argsort(areas[known])][len(known) // 4 :]
    both = np.concatenate([apart, partly])
    return Additions(
        parts=np.concatenate([found.outlines[apart], rests]),
        scores=found.scores[both],
        hosts=hosts[both],
        growth=np.concatenate([np.zeros(len(apart)), growth]),
        cut_out=np.isin(both, partly),
        known_scores=found.scores[known],
    )


def _rests(
    outlines: np.ndarray, chosen: np.ndarray, roofs: np.ndarray, cutters: np.ndarray, width: float
) -> np.ndarray:
    """Of each chosen outline, the largest piece that is `width` wide and outside its cutters.

    `roofs` gives the index of the outline that each of the `cutters` meets, in rising order.
    """
    starts, ends = np.searchsorted(roofs, chosen), np.searchsorted(roofs, chosen, "right")
    rests = outlines[chosen]
    for step in range((ends - starts).max(initial=0)):
        more = starts + step < ends
        rests[more] = polygonal(shapely.difference(rests[more], cutters[starts[more] + step]))
    cores = largest_parts(shapely.buffer(rests, -width / 2, join_style="mitre"))
    # A little too wide, so that the piece keeps the wall that it shares.
    regrown = shapely.buffer(cores, 0.55 * width, join_style="mitre", mitre_limit=2)
    return largest_parts(polygonal(shapely.intersection(regrown, rests)))
