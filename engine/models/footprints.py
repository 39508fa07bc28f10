"""Footprints: TQR-Net's instances and directions, joined with the detail of its own mask."""

import numpy as np
import shapely
from torch import Tensor, nn

from rooftrace.engine.models.base import LEAST_SCORE
from rooftrace.engine.models.instances import label_roofs
from rooftrace.engine.models.masks import unpack_maps
from rooftrace.engine.models.pyramid import MAPS
from rooftrace.engine.models.tqr import TqrNet
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.contours import trace_labels
from rooftrace.engine.outlines.geometry import quads_of, wall_directions
from rooftrace.engine.outlines.rings import Rings, as_complex, values_at
from rooftrace.engine.outlines.walls import fit_walls

# Quads miss large roofs, so the mask alone earns a score that grows with the area, up to this.
_LARGE_ROOF_PIXELS = 3000
# On new ground the mask grows unsure sooner than the quads do, so its doubt costs little.
_LEAST_SHARE_OF_QUAD_SCORE = 0.85
# A contour is fully trusted where the border map reaches the first, and never less than the second.
_SURE_BORDER, _LEAST_CERTAINTY = 0.7, 0.15
# In pixels. A contour that lies inside its quad may be a true recess, and is pulled less.
_PULL_REACH, _OUTWARD_PULL = 3.1, 0.2


class Footprints(TqrNet):
    """TQR-Net's network, read out as full outlines from one pass of its trunk."""

    draws_quads = False
    shares_walls = True

    def trunk_for_detection(self) -> nn.Module:
        """The whole trunk, since the maps are read too."""
        return self.trunk

    def maps(self, dense: Tensor) -> np.ndarray:
        """(2, H, W) float32 probabilities: of a roof, and of a roof's border."""
        return unpack_maps(dense[MAPS])

    def quads(self, dense: Tensor) -> Buildings:
        """What TQR-Net finds."""
        return super().decode(dense)

    def decode(self, dense: Tensor) -> Buildings:
        """One window's footprints. Neighbours come to share walls when windows are stitched."""
        return outline_roofs(self.quads(dense), self.maps(dense))


def outline_roofs(quads: Buildings, maps: np.ndarray) -> Buildings:
    """Scored footprints from `Footprints.quads` and `Footprints.maps`, in the same pixels."""
    quads = quads[np.argsort(quads.scores, kind="stable")]
    corners = quads_of(quads.outlines)
    labels = label_roofs(corners, quads.scores, maps)
    contours, numbers = trace_labels(labels)
    if not len(numbers):
        return Buildings.of()
    claimed = numbers <= len(quads)
    claimants = numbers[claimed] - 1
    directions, quad_scores = np.zeros(len(numbers), complex), np.zeros(len(numbers))
    directions[claimed] = np.exp(1j * wall_directions(quads.outlines[claimants]))
    quad_scores[claimed] = quads.scores[claimants]
    certainty = (values_at(maps[1], contours.points) / _SURE_BORDER).clip(_LEAST_CERTAINTY, 1)
    contours = contours.at(contours.points + _pull_of_quads(contours, numbers, corners))
    outlines = fit_walls(contours, directions, certainty)

    confidence = _mean_by_label(maps[0], labels)[numbers]
    sizes = (shapely.area(outlines) / _LARGE_ROOF_PIXELS).clip(max=1)
    quad_scores *= np.sqrt(confidence).clip(min=_LEAST_SHARE_OF_QUAD_SCORE)
    scores = np.maximum(quad_scores, sizes * confidence**2)
    return Buildings(outlines, scores).above(LEAST_SCORE)


def _pull_of_quads(contours: Rings, numbers: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """(P,) complex steps that take the points which lie close to their quad's side towards it.

    The mask rounds corners and spills into alleys, where a quad does neither. `numbers` are the
    contours' labels: 1 to N for the (N, 4, 2) `quads`.
    """
    quad_of_point = numbers[contours.owner_of_point] - 1
    claimed = quad_of_point < len(quads)
    corners = as_complex(quads)[quad_of_point[claimed]]
    sides = np.roll(corners, -1, axis=1) - corners
    # Along each side and into the quad, in lengths of that side.
    local = (contours.points[claimed, None] - corners) / np.where(sides == 0, 1, sides)
    to_sides = (local.real.clip(0, 1) - local) * sides
    to_quad = to_sides[np.arange(len(sides)), np.abs(to_sides).argmin(axis=1)]
    pull = np.where((local.imag > 0).all(axis=1), _OUTWARD_PULL, 1.0)
    steps = np.zeros_like(contours.points)
    steps[claimed] = to_quad * pull * np.exp(-((np.abs(to_quad) / _PULL_REACH) ** 2))
    return steps


def _mean_by_label(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of (H, W) `values` under each label, from every third row and column."""
    some_labels, count = labels[1::3, 1::3].ravel(), int(labels.max()) + 1
    sums = np.bincount(some_labels, values[1::3, 1::3].ravel(), count)
    return sums / np.bincount(some_labels, minlength=count).clip(min=1)
