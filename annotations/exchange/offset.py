"""Finding and mending a constant offset between imported labels and the imagery."""

from dataclasses import dataclass, replace

import numpy as np
import scipy
import shapely

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.store.edit_log import EditLog, Stamp
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.outlines.pairing import pair_up

_MOST_METRES, _LEAST_METRES = 12, 0.75
_MOST_SHAPES = 2000


@dataclass(frozen=True)
class Offset:
    """The move that would put the labels on the roofs."""

    pixels: np.ndarray
    words: str


def estimate_offset(editing: EditContext) -> Offset | None:
    """None unless the imported labels are clearly off the model's roofs, all in the same way."""
    gsd, found = editing.scene.gsd, editing.suggestions.found.outlines
    imported = outlines_of(editing.log.labels().having(Status.IMPORTED))
    imported = imported[:: len(imported) // _MOST_SHAPES + 1]
    ours, theirs = shapely.centroid(imported), shapely.centroid(found)
    i, j = shapely.STRtree(theirs).query(ours, "dwithin", _MOST_METRES / gsd)
    alike = np.abs(np.log(shapely.area(imported)[i] / shapely.area(found)[j])) < 0.5
    steps = shapely.get_coordinates(theirs[j[alike]]) - shapely.get_coordinates(ours[i[alike]])
    if len(steps) < 5:
        return None
    alike_steps = scipy.spatial.KDTree(steps).query_ball_point(steps, 1 / gsd)
    step = np.median(steps[max(alike_steps, key=len)], axis=0)
    moved = shapely.transform(imported, lambda points: points + step)
    before, after = (pair_up(outlines, found)[1].sum() for outlines in (imported, moved))
    if after <= max(1.1 * before, 3) or np.hypot(*step) * gsd < _LEAST_METRES:
        return None
    x, y = step * editing.scene.pixel_size
    across, down = ("right" if x > 0 else "left"), ("down" if y > 0 else "up")
    return Offset(step, f"{abs(x):.1f} m {across} and {abs(y):.1f} m {down}")


def shift_imported(log: EditLog, offset: Offset, stamp: Stamp) -> None:
    """Move every imported shape that nobody has edited."""

    def decide(labels: Labels) -> list[Item]:
        items = labels.having(Status.IMPORTED)
        moved = shapely.transform(outlines_of(items), lambda points: points + offset.pixels)
        return [replace(item, outline=outline) for item, outline in zip(items, moved, strict=True)]

    log.append("shift", stamp, decide)
