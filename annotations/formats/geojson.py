"""GeoJSON. Not read through GDAL, which would follow a `crs` link to any address."""

import json
import math
import re
from pathlib import Path
from typing import Any

import shapely

from rooftrace.annotations.formats.layer import Layer, RawLabels, polygon_from
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.frames import LONLAT

_OPENING = '{"type":"FeatureCollection","generator":"Rooftrace",'


def written_here(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()


def parse(document: dict[str, Any], name: str) -> RawLabels:
    labels = RawLabels(_crs(document, name))
    for feature in document["features"] if document["type"] == "FeatureCollection" else [document]:
        geometry = (
            feature.get("geometry") if feature.get("type", "Feature") == "Feature" else feature
        )
        labels.add(_shape(geometry), feature.get("properties"))
    return labels


def _shape(geometry: dict[str, Any] | None) -> shapely.Geometry | None:
    if not geometry:
        return None
    if geometry["type"] == "Polygon":
        return polygon_from(geometry["coordinates"])
    if geometry["type"] == "MultiPolygon":
        return shapely.MultiPolygon([polygon_from(rings) for rings in geometry["coordinates"]])
    if geometry["type"] == "GeometryCollection":
        return shapely.GeometryCollection([_shape(part) for part in geometry["geometries"]])
    return shapely.geometry.shape(geometry)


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
            ours = {
                "score": None if math.isnan(score) else score,
                "area_m2": area,
                "origin": origin,
            }
            properties = json.dumps((json.loads(tags) if tags else {}) | ours)
            file.write(
                f'{separator}{{"type":"Feature","properties":{properties},"geometry":{shape}}}'
            )
            separator = ",\n"
        file.write("\n]}\n")
