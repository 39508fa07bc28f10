"""A footprint from a hint: one click on a roof, or a rough loop or box around it."""

from dataclasses import dataclass

import numpy as np
import shapely
import torch

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.windows import GRID
from rooftrace.engine.imagery.pixels import Imagery, read_padded
from rooftrace.engine.models import proposals
from rooftrace.engine.models.footprints import Footprints, outline_roofs
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import MOST_SHARED, overlaps
from rooftrace.engine.outlines.rasterise import fill
from rooftrace.engine.outlines.rings import unit, values_at
from rooftrace.engine.outlines.shared_walls import fit_against
from rooftrace.engine.outlines.wings import centredness, rectangular_wing, with_wing, without_wing
from rooftrace.engine.runtime.device import exclusive

# In the model's pixels.
_CONTEXT, _LARGEST_VIEW = 256, 640
_CLICK_REACH, _CLICK_SLIP, _LOOP_SLIP, _LEAST_AREA = 14, 2, 6, 12
# People point at the roofs that the model missed, so a little evidence is enough: this mean of the
# building map. A loop is less often a slip than a click is.
_CLICK_EVIDENCE, _LOOP_EVIDENCE = 0.08, 0.03
# The score that the person's word gives to the quad that they point at.
_HINTED_SCORE = 0.5
_LEAST_AGREEMENT = 0.35
# A roof of the model's is the wing that was meant only if the click is this near its middle.
_LEAST_CENTREDNESS = 0.7
# Colours this far apart, out of 255, on the two sides of a line make it surely a wall.
_SURE_CONTRAST = 60


@dataclass(frozen=True)
class _View:
    """What the model sees around a hint, in its own pixels."""

    model: Footprints
    #: (H, W, 3) uint8.
    pixels: np.ndarray
    dense: torch.Tensor
    #: (2, H, W), with no roof under the `neighbours`.
    maps: np.ndarray
    neighbours: np.ndarray
    frame: shapely.Polygon
    scale: np.ndarray
    origin: np.ndarray

    def from_scene(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.scale

    def to_scene(self, points: np.ndarray) -> np.ndarray:
        return points * self.scale + self.origin

    def wall_evidence(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """A `WallEvidence`: half from the border map, half from the change of colour across."""
        points = starts[:, None] + (ends - starts)[:, None] * np.linspace(0.1, 0.9, 9)
        across = 1.5j * unit(ends - starts)[:, None]
        one_side, other_side = (values_at(self.pixels, points + each) for each in (across, -across))
        contrasts = np.abs(one_side - other_side).max(axis=2) / _SURE_CONTRAST
        return (contrasts.clip(max=1) + values_at(self.maps[1], points)).mean(axis=1) / 2


@torch.inference_mode()
def fit_footprint(
    detector: Detector, imagery: Imagery, hint: np.ndarray, neighbours: np.ndarray
) -> shapely.Polygon | None:
    """The roof that a hint points at, or None if there is none. All is in scene pixels.

    `hint` is (K, 2): one click, or points whose bounding box holds the roof. The outline keeps off
    the (N,) `neighbours`, and its walls lie on theirs where they touch.
    """
    with exclusive(detector.model.device):
        view = _view_around(detector, imagery, hint, neighbours)
        local = view.from_scene(hint)
        outline = _at_click(view, local[0]) if len(hint) == 1 else _in_loop(view, local)
    return None if outline is None else _placed(view, outline)


@torch.inference_mode()
def toggle_wing(
    detector: Detector,
    imagery: Imagery,
    outline: shapely.Polygon,
    click: np.ndarray,
    neighbours: np.ndarray,
) -> shapely.Polygon | None:
    """The outline without the wing under a (2,) click inside it, or with the one outside it.

    None if there is no such wing. All is in scene pixels.
    """
    is_inside = outline.contains(shapely.Point(click))
    kept_off = neighbours if is_inside else np.array([outline, *neighbours])
    with exclusive(detector.model.device):
        view = _view_around(detector, imagery, click[None], kept_off)
    local, local_outline = view.from_scene(click), shapely.transform(outline, view.from_scene)
    if is_inside:
        rest = without_wing(local_outline, shapely.Point(local), view.wall_evidence)
        return None if rest is None else shapely.transform(rest, view.to_scene)
    for wing in _wings_at(view, local_outline, local):
        placed = _placed(view, wing)
        if placed is not None and (joined := with_wing(outline, placed)):
            return joined
    return None


def _wings_at(view: _View, outline: shapely.Polygon, click: np.ndarray) -> list[shapely.Polygon]:
    """What a (2,) click beside an outline may mean, the likeliest first.

    The model often misses a porch, or sees it as a part of the neighbour. A rectangle stands in.
    """
    point = shapely.Point(click)
    with exclusive(view.model.device):
        quads = view.model.quads(view.dense)
    roof = _nearest(outline_roofs(quads, view.maps), click)
    is_meant = roof is not None and centredness(np.array([roof]), point)[0] > _LEAST_CENTREDNESS
    rectangle = rectangular_wing(outline, point, view.wall_evidence)
    return [wing for wing in (roof if is_meant else None, rectangle) if wing is not None]


def _view_around(
    detector: Detector, imagery: Imagery, hint: np.ndarray, neighbours: np.ndarray
) -> _View:
    model = detector.model
    assert isinstance(model, Footprints)
    scale = model.config.gsd_for(max(imagery.pixel_size)) / np.array(imagery.pixel_size)
    extent = (np.ptp(hint, axis=0) / scale).max()
    side = int(min(_CONTEXT + extent, _LARGEST_VIEW)) // GRID * GRID
    scale *= max(extent / (0.75 * side), 1)  # Step back from a very large roof.
    origin = (hint.min(axis=0) + hint.max(axis=0)) / 2 - side / 2 * scale
    (left, top), (right, bottom) = origin, origin + side * scale
    pixels = read_padded(imagery, (left, top, right, bottom), side, side)
    dense = detector.run_trunk(pixels[None])[0].float()

    near = neighbours[shapely.intersects(neighbours, shapely.box(left, top, right, bottom))]
    shapes = np.array([shapely.box(0, 0, imagery.width, imagery.height), *near])
    shapes = shapely.transform(shapes, lambda xy: (xy - origin) / scale)
    free = np.array(pixels.any(axis=2), np.uint8)
    fill(free, shapes[1:], 0)
    maps = model.maps(dense) * free
    return _View(model, pixels, dense, maps, shapes[1:], shapes[0], scale, origin)


def _at_click(view: _View, click: np.ndarray) -> shapely.Polygon | None:
    """The footprint under a (2,) click or, where the mask has none, the likeliest quad."""
    model, dense = view.model, view.dense
    centres = proposals.cell_centres(dense.shape[1], dense.shape[2], dense.device)
    near = ((centres - centres.new_tensor(click)).norm(dim=1) < _CLICK_REACH).nonzero()[:, 0]
    cells = torch.cat([near, proposals.peaks(dense, 0.02)[0][:60]])
    quads = model.fit_boxes(dense, model.boxes_at(dense, cells))
    quads = quads[shapely.contains_xy(quads.outlines, *click)]
    # People click near the middle of the roof that they mean.
    fitness = centredness(quads.outlines, shapely.Point(click))
    quad = _best_quad(view, quads, fitness, _CLICK_EVIDENCE)
    return _nearest(_footprints_with(view, quad, view.maps), click) or quad


def _in_loop(view: _View, loop: np.ndarray) -> shapely.Polygon | None:
    """The footprint that fills a (K, 2) loop or, where the mask has none, the likeliest quad."""
    start, end = loop.min(axis=0), loop.max(axis=0)
    drawn = shapely.box(*start, *end)
    insets = [(x, y) * (end - start) for x in (0, 0.06, 0.12) for y in (0, 0.06, 0.12)]
    boxes = np.array([np.ravel([start + inset, end - inset]) for inset in insets])
    quads = view.model.fit_boxes(view.dense, view.dense.new_tensor(boxes))
    agreements = _agreements(quads.outlines, drawn)
    quad = _best_quad(view, quads, agreements**2 * (agreements > _LEAST_AGREEMENT), _LOOP_EVIDENCE)

    within = np.zeros(view.maps.shape[1:], np.uint8)
    fill(within, np.array([drawn.buffer(_LOOP_SLIP, join_style="mitre")]), 1)
    outlines = _footprints_with(view, quad, view.maps * within).outlines
    agreements = _agreements(outlines, drawn)
    # The quad is the better answer only where the mask shows much less of the roof.
    least = _LEAST_AGREEMENT if quad is None else 0.8 * _agreements(np.array([quad]), drawn)[0]
    return outlines[agreements.argmax()] if (agreements > least).any() else quad


def _agreements(outlines: np.ndarray, drawn: shapely.Polygon) -> np.ndarray:
    """(N,) IoU of upright boxes, so that a box and a loop around a turned roof say the same."""
    boxes = shapely.envelope(outlines)
    return shapely.area(boxes & drawn) / shapely.area(boxes | drawn)


def _best_quad(
    view: _View, quads: Buildings, fitness: np.ndarray, least_evidence: float
) -> shapely.Polygon | None:
    """The quad with the best score and (N,) `fitness` on free ground, if a roof may be there."""
    index, _, shared = overlaps(quads.outlines, view.neighbours)
    taken = np.bincount(index, shared, len(quads)) / shapely.area(quads.outlines)
    merits = quads.scores * fitness * (1 - taken.clip(0, 1)) ** 2
    if not merits.any():
        return None
    best = quads.outlines[merits.argmax()]
    inside = np.zeros(view.maps.shape[1:], np.uint8)
    fill(inside, np.array([best]), 1)
    evidence = (view.maps[0] * inside).sum() / max(inside.sum(), 1)
    return best if evidence >= least_evidence else None


def _footprints_with(view: _View, quad: shapely.Polygon | None, maps: np.ndarray) -> Buildings:
    """The view's footprints, with `quad` in place of the model's own quads there."""
    quads = view.model.quads(view.dense)
    if quad is not None:
        others = np.ones(len(quads), bool)
        others[overlaps(quads.outlines, np.array([quad]), MOST_SHARED)[0]] = False
        quads = Buildings.join([quads[others], Buildings.of([quad], [_HINTED_SCORE])])
    return outline_roofs(quads, maps)


def _nearest(found: Buildings, click: np.ndarray) -> shapely.Polygon | None:
    distances = shapely.distance(found.outlines, shapely.Point(click))
    return found.outlines[distances.argmin()] if (distances <= _CLICK_SLIP).any() else None


def _placed(view: _View, outline: shapely.Polygon) -> shapely.Polygon | None:
    """In scene pixels, inside the imagery and against the neighbours. None if nothing is left."""
    placed = fit_against(outline, view.neighbours, view.frame)
    return shapely.transform(placed, view.to_scene) if placed.area >= _LEAST_AREA else None
