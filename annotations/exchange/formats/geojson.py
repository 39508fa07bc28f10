"""GeoJSON. Not read through GDAL, which would follow a `crs` link to any address."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import shapely

from rooftrace.annotations.exchange.formats.layer import Layer, RawLabels
from rooftrace.engine.outlines.frames import LONLAT
from rooftrace.engine.outlines.geometry import polygons_of
from rooftrace.engine.runtime.errors import RooftraceError

_OPENING = '{"type":"FeatureCollection","generator":"Rooftrace",'


def written_here(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()


def parse(document: dict[str, Any], name: str) -> RawLabels:
    shapes, tags, skipped = [], [], Counter[str]()
    for feature in document["features"] if document["type"] == "FeatureCollection" else [document]:
        geometry = (
            feature.get("geometry") if feature.get("type", "Feature") == "Feature" else feature
        )
        if areas := _areas(geometry):
            shapes += areas
            tags += [feature.get("properties") or {}] * len(areas)
        else:
            skipped["not an area" if areas is None else "with no shape"] += 1
    return RawLabels(_crs(document, name), polygons_of(shapes), tags, skipped)


def _areas(geometry: dict[str, Any] | None) -> list[Any] | None:
    """The rings of each polygon in a geometry; None for points and lines."""
    if not geometry:
        return []
    if geometry["type"] == "Polygon":
        return [geometry["coordinates"]]
    if geometry["type"] == "MultiPolygon":
        return geometry["coordinates"]
    if geometry["type"] == "GeometryCollection":
        return [area for part in geometry["geometries"] for area in _areas(part) or []] or None
    if geometry["type"] not in ("Point", "MultiPoint", "LineString", "MultiLineString"):
        raise ValueError(f"GeoJSON has no type {geometry['type']!r}")
    return None


def _crs(document: dict[str, Any], name: str) -> str | None:
    if not document.get("crs"):
        return None
    properties = document["crs"].get("properties", {})
    stated = str(properties.get("name") or f"EPSG:{properties.get('code')}")
    if stated.upper().endswith("CRS84"):
        return LONLAT
    if code := re.search(r"(EPSG|ESRI)\W+(?:[\d.]+[:/])?(\d+)$", stated.upper()):
        return f"{code[1]}:{code[2]}"
    raise RooftraceError(f"{name} names its CRS in an unknown way. Export it in WGS 84.")


def write(layer: Layer, path: Path) -> None:
    decimals = 9 if layer.scene.georeference else 3
    shapes = shapely.to_geojson(shapely.transform(layer.placed(), lambda xy: xy.round(decimals)))
    columns = (column.tolist() for column in layer.columns().values())
    credit = f'"attribution":{json.dumps(layer.credit)},' if layer.credit else ""
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{_OPENING}{credit}"features":[')
        separator = "\n"
        for shape, tags, score, area, origin in zip(shapes, layer.tags, *columns, strict=True):
            own = {"score": None if math.isnan(score) else score, "area_m2": area, "origin": origin}
            properties = json.dumps(json.loads(tags) | own if tags else own)
            file.write(
                f'{separator}{{"type":"Feature","properties":{properties},"geometry":{shape}}}'
            )
            separator = ",\n"
        file.write("\n]}\n")
