"""A quad from a hint: one click on a roof, or a rough loop around it."""

import numpy as np
import shapely
import torch

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.windows import GRID
from rooftrace.engine.imagery.pixels import Imagery, read_padded
from rooftrace.engine.models import proposals
from rooftrace.engine.models.tqr import TqrNet
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import overlaps, quad_of

_CONTEXT, _LARGEST_VIEW = 256, 640
_CLICK_REACH = 14


def fit_quad(
    detector: Detector, imagery: Imagery, hint: np.ndarray, neighbours: np.ndarray
) -> shapely.Polygon:
    """`hint` is (K, 2) in scene pixels: a click, or a loop. `neighbours` are roofs to keep off."""
    model = detector.model
    assert isinstance(model, TqrNet)
    scale = model.config.gsd_for(max(imagery.pixel_size)) / np.array(imagery.pixel_size)
    extent = (np.ptp(hint, axis=0) / scale).max()
    side = int(min(_CONTEXT + extent, _LARGEST_VIEW)) // GRID * GRID
    scale *= max(extent / (0.75 * side), 1)  # Step back from a very large roof.
    origin = (hint.min(axis=0) + hint.max(axis=0)) / 2 - side / 2 * scale
    end = origin + side * scale
    pixels = read_padded(imagery, (origin[0], origin[1], end[0], end[1]), side, side)
    local = (hint - origin) / scale
    with torch.inference_mode():
        dense = detector.run_trunk(pixels[None])[0].float()
        found, merit = (_at_click if len(hint) == 1 else _in_loop)(model, dense, local)
    outlines = found.moved(scale, origin).outlines
    index, _, shared = overlaps(outlines, neighbours)
    taken = np.bincount(index, shared, len(outlines)) / shapely.area(outlines)
    merit = merit * (1 - taken.clip(0, 0.99)) ** 2
    if len(merit) and merit.max() > 0:
        return outlines[merit.argmax()]
    rough = shapely.multipoints(hint).buffer(
        0.01 if len(hint) > 1 else 12 * scale.mean(), cap_style="square"
    )
    return shapely.Polygon(quad_of(rough.convex_hull))


def _at_click(
    model: TqrNet, dense: torch.Tensor, click: np.ndarray
) -> tuple[Buildings, np.ndarray]:
    centres = proposals.cell_centres(dense.shape[1], dense.shape[2], dense.device)
    near = ((centres - centres.new_tensor(click)).norm(dim=1) < _CLICK_REACH).nonzero()[:, 0]
    cells = torch.cat([near, proposals.peaks(dense, 0.02)[0][:60]])
    squares = [np.ravel([click - half, click + half]) for half in (6, 10, 16, 26, 40)]
    proposed = model.fit_boxes(dense, model.boxes_at(dense, cells))
    guessed = model.fit_boxes(dense, dense.new_tensor(np.array(squares)))
    # A last resort: a small square inside any roof scores fairly well.
    found = Buildings.join([proposed, Buildings(guessed.outlines, guessed.scores * 0.4)])
    found = found[shapely.contains_xy(found.outlines, *click[0])]
    # People click near the middle of the roof that they mean.
    off_centre = shapely.distance(shapely.centroid(found.outlines), shapely.points(click))
    return found, found.scores * np.exp(-4 * off_centre**2 / shapely.area(found.outlines))


def _in_loop(model: TqrNet, dense: torch.Tensor, loop: np.ndarray) -> tuple[Buildings, np.ndarray]:
    start, end = loop.min(axis=0), loop.max(axis=0)
    insets = [(x, y) * (end - start) for x in (0, 0.06, 0.12) for y in (0, 0.06, 0.12)]
    boxes = np.array([np.ravel([start + inset, end - inset]) for inset in insets])
    found = model.fit_boxes(dense, dense.new_tensor(boxes))
    # Judged by upright boxes, so that a box and a loop around a turned roof say the same.
    drawn, fitted = shapely.box(*start, *end), shapely.envelope(found.outlines)
    agreement = shapely.area(fitted & drawn) / shapely.area(fitted | drawn)
    return found, found.scores * agreement**2 * (agreement > 0.35)
