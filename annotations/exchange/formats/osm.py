"""OpenStreetMap: its buildings through Overpass, and .osm files for JOSM."""

import hashlib
import itertools
import json
import re
import threading
import time
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np
import requests
import shapely

from rooftrace.annotations.exchange.formats.layer import Layer, RawLabels
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.frames import LONLAT
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.runtime.web import services, web_session

CREDIT = "Labels: © OpenStreetMap contributors, ODbL."
_MOST_AREA_KM2 = 200
_QUERY_SECONDS, _PAUSE_SECONDS, _CACHE_SECONDS = 90, 30, 15 * 60


class Overpass:
    """One request at a time, cached for a quarter of an hour, and a pause when told to."""

    def __init__(self, cache: Path) -> None:
        self._cache, self._lock, self._not_before = cache, threading.Lock(), 0.0

    def buildings(self, scene: Scene) -> RawLabels:
        if scene.georeference is None:
            raise RooftraceError("OpenStreetMap needs a scene with a georeference.")
        if scene.frame.area * scene.pixel_area > _MOST_AREA_KM2 * 1e6:
            raise RooftraceError(
                f"Overpass is asked for {_MOST_AREA_KM2} km² at most. Import a file."
            )
        footprint = shapely.transform(scene.frame, scene.georeference.points_to_map)
        west, south, east, north = footprint.bounds
        query = (
            f"[out:json][timeout:{_QUERY_SECONDS}];"
            f'wr["building"]({south:.7f},{west:.7f},{north:.7f},{east:.7f});out geom;'
        )
        cached = self._cache / f"overpass-{hashlib.sha256(query.encode()).hexdigest()[:16]}.json"
        with self._lock:
            if not cached.exists() or time.time() - cached.stat().st_mtime > _CACHE_SECONDS:
                write_atomically(cached, json.dumps(self._ask(query)).encode())
        shapes, tags = [], []
        for element in json.loads(cached.read_bytes()):
            if (shape := _shape(element)) is None or footprint.intersects(shape):
                identity = {"osm_id": f"{element['type']}/{element['id']}"}
                shapes.append(shape)
                tags.append(element.get("tags", {}) | identity)
        return RawLabels(LONLAT, np.fromiter(shapes, object), tags)

    def _ask(self, query: str) -> list[dict[str, Any]]:
        if time.monotonic() < self._not_before:
            raise RooftraceError(
                f"Overpass asked for a pause. Try again in {_PAUSE_SECONDS} seconds."
            )
        try:
            response = web_session(retries=0).post(
                services()["overpass"], {"data": query}, timeout=_QUERY_SECONDS + 15
            )
            if response.status_code in (429, 504):
                self._not_before = time.monotonic() + _PAUSE_SECONDS
                raise RooftraceError(f"Overpass is busy. Try again in {_PAUSE_SECONDS} seconds.")
            response.raise_for_status()
            answer = response.json()
        except requests.RequestException as error:
            raise RooftraceError(
                "Overpass gave no answer. Check the network and try again."
            ) from error
        # A time-out arrives as success, with a remark and some or none of the buildings.
        if "error" in answer.get("remark", "").lower() or "elements" not in answer:
            raise RooftraceError(
                "Overpass ran out of time or memory. Try again, or a smaller scene."
            )
        return answer["elements"]


def _shape(element: dict[str, Any]) -> shapely.Geometry | None:
    if element["type"] == "way":
        points = _points(element)
        return shapely.Polygon(points) if len(points) > 2 and points[0] == points[-1] else None
    members = [
        each for each in element.get("members", []) if each.get("role") in ("outer", "inner")
    ]
    lines = [shapely.LineString(points) for points in map(_points, members) if len(points) > 1]
    return shapely.build_area(shapely.union_all(lines)) if lines else None


def _points(way: dict[str, Any]) -> list[tuple[float, float]]:
    return [(point["lon"], point["lat"]) for point in way.get("geometry", []) if point]


def write(layer: Layer, path: Path) -> None:
    if layer.scene.georeference is None:
        raise RooftraceError("An .osm file needs a scene with a georeference. Export GeoJSON.")
    ids = itertools.count(-1, -1)
    nodes: dict[tuple[float, ...], int] = {}
    ways, relations = [], []
    source = re.sub(r"[\x00-\x1f]", " ", layer.credit)[:255]
    tags = '<tag k="building" v="yes"/>' + (
        f'<tag k="source" v={quoteattr(source)}/>' if source else ""
    )
    for outline in layer.placed():
        rings = [
            (role, ring)
            for part in getattr(outline, "geoms", [outline])
            for role, ring in [
                ("outer", part.exterior),
                *(("inner", hole) for hole in part.interiors),
            ]
        ]
        members = ""
        for role, ring in rings:
            # Neighbours that share a corner share its node.
            points = map(tuple, shapely.get_coordinates(ring).round(9).tolist())
            refs = [nodes.setdefault(point, -len(nodes) - 1) for point in points]
            way = next(ids)
            body = "".join(f'<nd ref="{ref}"/>' for ref, _ in itertools.groupby(refs))
            ways.append(f'<way id="{way}">{body}{tags if len(rings) == 1 else ""}</way>\n')
            members += f'<member type="way" ref="{way}" role="{role}"/>'
        if len(rings) > 1:
            kind = '<tag k="type" v="multipolygon"/>'
            relations.append(f'<relation id="{next(ids)}">{members}{kind}{tags}</relation>\n')
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<osm version="0.6" generator="Rooftrace" upload="false">\n')
        file.writelines(
            f'<node id="{n}" lat="{y:.9f}" lon="{x:.9f}"/>\n' for (x, y), n in nodes.items()
        )
        file.writelines([*ways, *relations, "</osm>\n"])
