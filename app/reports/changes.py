"""One self-contained HTML page of what changed: totals, and each change before and after."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
import shapely

from rooftrace.annotations.changes.result import SceneChanges
from rooftrace.engine.changes.verdicts import COLOURS, Change
from rooftrace.engine.imagery.pixels import Pixels, read_padded
from rooftrace.engine.outlines.rasterise import rgb, stroke

#: With more pairs of thumbnails than this for one scene, a browser would stall.
MOST_PICTURED = 3000
_THUMBNAIL_PIXELS, _LEAST_VIEW_METRES, _JPEG_QUALITY = 176, 30, 80
_MOST_ATTRIBUTES = 4
_BEFORE_COLOUR = (255, 255, 255)


@dataclass(frozen=True)
class Section:
    """One scene's part of a report. It keeps no imagery open."""

    name: str
    credit: str
    #: What the left thumbnails show.
    before: str
    #: For each kind of change: how many buildings, and their m² or NaN.
    totals: dict[str, tuple[int, float]]
    #: The changes from the surest down, as the template takes them.
    cards: list[dict[str, Any]]
    #: Changes beyond `MOST_PICTURED`.
    left_out: int


def section_of(name: str, changes: SceneChanges) -> Section:
    """Read the thumbnails, and add up the totals."""
    verdicts, layer = changes.reviewed(), changes.layer()
    columns, order = layer.columns(), verdicts.surest_first()
    totals = {}
    for change in Change:
        members = verdicts.changes == change
        totals[change.value] = int(members.sum()), float(columns["area_m2"][members].sum())
    scene, cards = changes.scene, []
    for index in order[:MOST_PICTURED]:
        outline, colour = layer.outlines[index], rgb(COLOURS[verdicts.changes[index]])
        centre = np.reshape(outline.bounds, (2, 2)).mean(axis=0)
        extent = (np.ptp(np.reshape(outline.bounds, (2, 2)), axis=0) * scene.pixel_size).max()
        reach = max(1.6 * extent, _LEAST_VIEW_METRES) / 2 / np.array(scene.pixel_size)
        card = {name: column[index] for name, column in columns.items()}
        card["left"] = _thumbnail(
            changes.earlier or scene, centre, reach, verdicts.before[index], _BEFORE_COLOUR
        )
        card["right"] = _thumbnail(scene, centre, reach, outline, colour)
        card["attributes"] = list(json.loads(layer.tags[index] or "{}").items())[:_MOST_ATTRIBUTES]
        card["place"] = f"x {centre[0]:.0f}, y {centre[1]:.0f}"
        if scene.georeference:
            longitude, latitude = scene.georeference.points_to_map(centre[None])[0]
            card["place"] = f"{latitude:.6f}, {longitude:.6f}"
        cards.append(card)
    before = "the earlier imagery" if changes.earlier else "the register, on the new imagery"
    return Section(name, changes.credit, before, totals, cards, len(order) - len(cards))


def render_changes(sections: list[Section]) -> str:
    """The page."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("changes.html")
    overall = {
        change.value: np.sum([section.totals[change] for section in sections], axis=0)
        for change in Change
    }
    return template.render(sections=sections, overall=overall, colours=COLOURS)


def _thumbnail(
    imagery: Pixels,
    centre: np.ndarray,
    reach: np.ndarray,
    outline: shapely.Geometry,
    colour: tuple[int, ...],
) -> str:
    """A JPEG in base64 of the ground within `reach` of `centre`, both (2,) x, y in pixels."""
    start, side = centre - reach, _THUMBNAIL_PIXELS
    pixels = read_padded(imagery, (*start, *(centre + reach)), side, side)
    drawn = shapely.transform(np.array([outline]), lambda xy: (xy - start) / (2 * reach) * side)
    stroke(pixels, drawn, colour, smooth=True)
    _, jpeg = cv2.imencode(".jpg", pixels[:, :, ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return base64.b64encode(jpeg.tobytes()).decode()
