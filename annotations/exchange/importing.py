"""Bringing labels onto a scene: placing, repairing and storing them."""

import json
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import shapely
from pyproj.exceptions import ProjError

from rooftrace.annotations.exchange.formats.layer import PIXELS, RawLabels
from rooftrace.annotations.store.edit_log import EditLog, Stamp
from rooftrace.annotations.store.labels import Item, Labels, Status
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.frames import LONLAT
from rooftrace.engine.outlines.geometry import polygonal
from rooftrace.engine.outlines.pairing import pair_up
from rooftrace.engine.runtime.errors import RooftraceError

_OTHER_LAND_USES = {"landuse", "leisure", "natural", "highway", "boundary", "amenity"}
_EXTENT_MARGIN_METRES = 15
# Stands in for a point that has no place in the scene's CRS.
_FAR = 1e12


class Coverage(StrEnum):
    """Where a label file claims that no building is missing."""

    #: The box around its shapes; the whole scene for a file made for this very image.
    EXTENT = "extent"
    SCENE = "scene"
    NONE = "none"


@dataclass
class Placed:
    """Valid outlines on the scene, and what it took to get them."""

    outlines: np.ndarray
    tags: list[dict]
    extent: shapely.Geometry
    repaired: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def keep(self, kept: np.ndarray, reason: str) -> None:
        self.skipped[reason] += int((~kept).sum())
        self.outlines = self.outlines[kept]
        self.tags = [tags for tags, keep in zip(self.tags, kept, strict=True) if keep]

    def summary(self) -> str:
        reasons = sorted((+self.skipped).items())
        skipped = ", ".join(f"{count:,} {reason}" for reason, count in reasons)
        return (
            f"Imported {len(self.outlines):,} building{'s' * (len(self.outlines) != 1)}."
            + (f" Repaired {self.repaired:,}." if self.repaired else "")
            + (f" Skipped: {skipped}." if skipped else "")
        )


def place_labels(raw: RawLabels, scene: Scene, name: str) -> Placed:
    tags = raw.tags or [{}] * len(raw.shapes)
    placed = Placed(raw.shapes, tags, scene.frame, skipped=raw.skipped.copy())
    placed.keep(
        ~(shapely.is_missing(placed.outlines) | shapely.is_empty(placed.outlines)), "with no shape"
    )
    placed.keep(shapely.get_dimensions(placed.outlines) == 2, "not an area")
    placed.keep(_are_buildings(placed.tags, name), "not a building")
    if not len(placed.outlines):
        if placed.skipped["not an area"]:
            raise RooftraceError(f"{name} holds points or lines and no areas. Choose the outlines.")
        return placed
    if raw.crs != PIXELS:
        # In a map layer each part is a building; a picture's labels split one around a hole.
        parts, owners = shapely.get_parts(placed.outlines, return_index=True)
        placed.outlines, placed.tags = (
            _to_pixels(parts, raw.crs, scene, name),
            [placed.tags[i] for i in owners],
        )
    placed.keep((np.abs(shapely.bounds(placed.outlines)) < _FAR).all(axis=1), "outside the scene")
    if raw.crs != PIXELS:
        around = shapely.box(*shapely.total_bounds(placed.outlines))
        placed.extent = scene.frame & around.buffer(
            _EXTENT_MARGIN_METRES / scene.gsd, join_style="mitre"
        )
    placed.keep(_on_scene(placed.outlines, scene), "outside the scene")
    placed.repaired = int((~shapely.is_valid(placed.outlines)).sum())
    placed.outlines = polygonal(placed.outlines)
    placed.keep(shapely.area(placed.outlines) > 0, "not an area")
    placed.keep(shapely.intersects(placed.outlines, scene.frame), "outside the scene")
    if not len(placed.outlines):
        raise RooftraceError(f"No shape in {name} lies on {scene.name}. Choose the matching file.")
    return placed


def _are_buildings(all_tags: list[dict], name: str) -> np.ndarray:
    stated = [tags.get("building") for tags in all_tags]
    other = [any(tags.get(use) for use in _OTHER_LAND_USES) for tags in all_tags]
    if other and all(other) and not any(stated):
        # A cadastre's buildings may well have such a column, and so may a layer of fields.
        uses = ", ".join(sorted(use for use in _OTHER_LAND_USES if all_tags[0].get(use)))
        raise RooftraceError(
            f"Every shape in {name} has a land use ({uses}), and none is tagged as a building. "
            "If they are buildings, remove that column or add building=yes."
        )
    pairs = zip(stated, other, strict=True)
    return np.array([kind != "no" if kind else not used for kind, used in pairs], dtype=bool)


def _on_scene(outlines: np.ndarray, scene: Scene) -> np.ndarray:
    boxes = shapely.bounds(outlines)
    return ((boxes[:, 2:] > 0) & (boxes[:, :2] < (scene.width, scene.height))).all(axis=1)


def _to_pixels(shapes: np.ndarray, crs: str | None, scene: Scene, name: str) -> np.ndarray:
    place = scene.georeference
    if place is None:
        if crs or np.median(shapely.area(shapes)) < 1e-3:
            raise RooftraceError(
                f"{name} is in map coordinates and {scene.name} has no georeference. "
                "Use labels in pixels, or georeferenced imagery."
            )
        return shapes
    points = shapely.get_coordinates(shapes)
    for axes in ([0, 1], [1, 0]):
        for candidate in [crs] if crs else [LONLAT, place.crs]:
            try:
                pixels = place.points_to_pixels(points[:, axes], candidate)
            except ProjError as error:
                raise RooftraceError(
                    f"{name} names an unknown CRS. Export it in WGS 84."
                ) from error
            moved = shapely.set_coordinates(
                shapes.copy(), np.where(np.isfinite(pixels), pixels, -_FAR)
            )
            if _on_scene(moved, scene).any():
                if axes[0]:
                    raise RooftraceError(
                        f"The axes in {name} look swapped: latitude comes first. "
                        "Save it with longitude (or easting) first."
                    )
                return moved
    raise RooftraceError(f"No shape in {name} lies on {scene.name}. Check its area and its CRS.")


def store_labels(
    placed: Placed, scene: Scene, log: EditLog, coverage: Coverage, stamp: Stamp
) -> str:
    """Add the labels as one step that can be undone, and say what happened."""

    def decide(labels: Labels) -> list[Item]:
        new = np.ones(len(placed.outlines), dtype=bool)
        new[pair_up(placed.outlines, labels.outlines)[0][:, 0]] = False
        placed.keep(new, "already there")
        items = [
            Item(f"{stamp.key}-{number}", Status.IMPORTED, outline, tags=_as_json(tags))
            for number, (outline, tags) in enumerate(zip(placed.outlines, placed.tags, strict=True))
        ]
        if coverage != Coverage.NONE:
            area = scene.frame if coverage == Coverage.SCENE else placed.extent
            items.append(Item(f"{stamp.key}-area", Status.COVERED, area))
        return items

    bare = coverage != Coverage.NONE and not len(placed.outlines)
    log.append("import", stamp, decide)
    return placed.summary() + " The whole scene now counts as fully labelled." * bare


def _as_json(tags: dict) -> str | None:
    # NaN, which differs from itself, is how GDAL leaves a number blank.
    filled = {key: value for key, value in tags.items() if value is not None and value == value}
    return json.dumps(filled, default=str) if filled else None
