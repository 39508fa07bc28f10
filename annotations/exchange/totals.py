"""Totals by zone, from a file of buildings or from a scene's."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.columns import as_cells, unused_column_name
from rooftrace.annotations.exchange.formats.layer import Layer
from rooftrace.annotations.exchange.formats.registry import read_map_layer
from rooftrace.annotations.exchange.zones import MapLayer
from rooftrace.engine.changes.totals import NO_ZONE, add_up, zones_of
from rooftrace.engine.changes.verdicts import Change
from rooftrace.engine.outlines.frames import LONLAT, reproject
from rooftrace.engine.runtime.errors import RooftraceError

_EQUAL_AREA = "EPSG:6933"
_LARGEST_SQUARE_DEGREES = 1
_OWN_COLUMNS = ("change", "buildings", "area_m2")


@dataclass(frozen=True)
class Totals:
    """The buildings of each zone, by the kind of change if they have one."""

    zones: MapLayer
    #: The K kinds of change, or one None.
    changes: list[str | None]
    #: (zones, K) int.
    buildings: np.ndarray
    #: (zones, K) m². NaN where a building's area is unknown.
    square_metres: np.ndarray
    #: How many buildings lie in no zone.
    outside: int

    def rows(self) -> list[dict[str, Any]]:
        """For each zone and change: the zone's attributes, `change`, `buildings` and `area_m2`."""
        keys = dict.fromkeys(key for each in self.zones.attributes for key in each)
        taken = {key.lower() for key in keys}
        names = {
            key: unused_column_name(f"zone_{key}", taken) if key.lower() in _OWN_COLUMNS else key
            for key in keys
        }
        rows = []
        for zone, attributes in enumerate(self.zones.attributes):
            own = {name: attributes.get(key) for key, name in names.items()} or {"zone": zone + 1}
            for kind, change in enumerate(self.changes):
                area = float(self.square_metres[zone, kind].round(2))
                row = own | ({} if change is None else {"change": change})
                row["buildings"] = int(self.buildings[zone, kind])
                row["area_m2"] = None if np.isnan(area) else area
                rows.append(row)
        return rows

    def to_csv(self) -> bytes:
        """The `rows` as UTF-8."""
        rows, text = self.rows(), io.StringIO()
        csv.writer(text).writerows(map(as_cells, [rows[0], *(row.values() for row in rows)]))
        return text.getvalue().encode()


def totals_of_file(path: Path, zones: MapLayer) -> Totals:
    """Areas are measured on the ground. A file with no CRS gives them in its `area_m2`."""
    buildings = MapLayer.of(read_map_layer(path), path.name)
    rows = buildings.attributes
    changes = None
    if any(row.get("change") for row in rows):
        changes = np.array([str(row.get("change") or "") for row in rows])
    crs = buildings.crs
    if crs == LONLAT and (shapely.area(buildings.shapes) > _LARGEST_SQUARE_DEGREES).any():
        crs = None  # A small picture's pixels.
    if crs:
        areas = _square_metres(buildings.shapes, crs)
    else:
        areas = np.array([_number(row.get("area_m2")) for row in rows])
    return _totals(buildings.shapes, crs, areas, changes, zones, path.name)


def totals_of_layer(layer: Layer, zones: MapLayer) -> Totals:
    """What `totals_of_file` would give for the layer once it is written."""
    columns, scene = layer.columns(), layer.scene
    crs = layer.placed_crs(own_crs=True) if scene.georeference else None
    shapes = layer.placed(own_crs=True)
    return _totals(shapes, crs, columns["area_m2"], columns.get("change"), zones, scene.name)


def _totals(
    shapes: np.ndarray,
    crs: str | None,
    areas: np.ndarray,
    changes: np.ndarray | None,
    zones: MapLayer,
    name: str,
) -> Totals:
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    if crs:
        centres = reproject(centres, crs, zones.required_crs())
    owners = zones_of(centres, zones.shapes)
    if len(owners) and (owners == NO_ZONE).all():
        cause = "Check that they cover the same ground."
        if zones.crs and not crs:
            cause = f"{name} names no CRS: save it with one."
        raise RooftraceError(f"No building of {name} lies in a zone of {zones.name}. {cause}")
    kinds: list[Any] = [None]
    if changes is not None:
        kinds = list(dict.fromkeys([*(change.value for change in Change), *changes.tolist()]))
    labels = np.full(len(shapes), None) if changes is None else changes.tolist()
    columns = np.array([kinds.index(label) for label in labels], int)
    counts, sums = add_up(owners, columns, areas, (len(zones.shapes), len(kinds)))
    return Totals(zones, kinds, counts, sums, int((owners == NO_ZONE).sum()))


def _square_metres(shapes: np.ndarray, crs: str) -> np.ndarray:
    return shapely.area(shapely.transform(shapes, lambda xy: reproject(xy, crs, _EQUAL_AREA)))


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan
