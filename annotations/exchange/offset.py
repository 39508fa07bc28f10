"""Finding and mending a constant offset between one import and the imagery."""

from dataclasses import dataclass, replace

import numpy as np
import scipy
import shapely
from shapely import affinity

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.exchange.coverage import within_scene
from rooftrace.annotations.exchange.importing import Import, items_of
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.outlines.pairing import pair_up
from rooftrace.engine.runtime.errors import RooftraceError

_MOST_METRES, _LEAST_METRES = 12, 0.75
_MOST_SHAPES, _LEAST_PAIRS = 2000, 5


@dataclass(frozen=True)
class Offset:
    """The move that would put an import's labels on the roofs."""

    imported: Import
    #: x and y, in scene pixels.
    pixels: np.ndarray
    words: str


def estimate_offset(editing: EditContext, imported: Import) -> Offset | None:
    """None unless the import's labels are clearly off the model's roofs, all in the same way."""
    gsd, found = editing.scene.gsd, editing.suggestions.found.outlines
    labels = outlines_of(imported.buildings)
    labels = labels[:: len(labels) // _MOST_SHAPES + 1]
    ours, theirs = shapely.centroid(labels), shapely.centroid(found)
    i, j = shapely.STRtree(theirs).query(ours, "dwithin", _MOST_METRES / gsd)
    alike = np.abs(np.log(shapely.area(labels)[i] / shapely.area(found)[j])) < 0.5
    steps = shapely.get_coordinates(theirs[j[alike]]) - shapely.get_coordinates(ours[i[alike]])
    if len(steps) < _LEAST_PAIRS:
        return None
    clusters = scipy.spatial.KDTree(steps).query_ball_point(steps, 1 / gsd)
    step = np.median(steps[max(clusters, key=len)], axis=0)
    moved = shapely.transform(labels, lambda points: points + step)
    fit_before, fit_after = pair_up(labels, found)[1].sum(), pair_up(moved, found)[1].sum()
    if fit_after <= max(1.1 * fit_before, 3) or np.hypot(*step) * gsd < _LEAST_METRES:
        return None
    x, y = step * editing.scene.pixel_size
    across = "right" if x > 0 else "left"
    down = "down" if y > 0 else "up"
    return Offset(imported, step, f"{abs(x):.1f} m {across} and {abs(y):.1f} m {down}")


def shift_import(editing: EditContext, offset: Offset, stamp: Stamp) -> None:
    """Move the import's ground, and those of its shapes that nobody has edited."""
    measured_at = max(item.revision for item in offset.imported.buildings)

    def decide(labels: Labels) -> list[Item]:
        items = items_of(offset.imported, labels)
        shapes = [item for item in items if item.status == Status.IMPORTED]
        if any(item.revision > measured_at for item in shapes):
            raise RooftraceError("Those labels have been moved since, so they were not shifted.")
        moved = shapely.transform(outlines_of(shapes), lambda points: points + offset.pixels)
        changed = [replace(item, outline=to) for item, to in zip(shapes, moved, strict=True)]
        for item in items:
            if item.status == Status.COVERED and not item.outline.covers(editing.scene.frame):
                ground = affinity.translate(item.outline, *offset.pixels)
                changed.append(replace(item, outline=within_scene(ground, editing.scene)))
        return changed

    editing.log.append("shift", stamp, decide)
