"""OpenStreetMap's buildings, through Overpass."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import requests
import shapely

from rooftrace.annotations.exchange.formats.layer import RawLabels
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.frames import LONLAT, Georeference
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.runtime.web import CONTACT_VARIABLE, services, user_agent, web_session

CREDIT = "Labels: © OpenStreetMap contributors, ODbL."
_MOST_AREA_KM2 = 200
_QUERY_SECONDS, _PAUSE_SECONDS, _CACHE_SECONDS = 90, 30, 15 * 60


class Overpass:
    """One request at a time, cached for a quarter of an hour, and a pause when told to."""

    def __init__(self, cache: Path) -> None:
        self._cache, self._lock, self._not_before = cache, threading.Lock(), 0.0

    def buildings(self, scene: Scene) -> RawLabels:
        """Those that touch the scene, in longitude and latitude, with their tags."""
        query = f'[out:json][timeout:{_QUERY_SECONDS}];wr["building"]({_box(scene)});out geom;'
        to_pixels = _georeference(scene).points_to_pixels
        shapes, tags = [], []
        for element in self._elements(query):
            shape = _shape(element)
            if shape is None or scene.frame.intersects(
                shapely.transform(shape, to_pixels).envelope
            ):
                identity = {"osm_id": f"{element['type']}/{element['id']}"}
                shapes.append(shape)
                tags.append(element.get("tags", {}) | identity)
        return RawLabels(LONLAT, np.fromiter(shapes, object), tags)

    def objects(self, scene: Scene) -> list[dict[str, Any]]:
        """The scene's buildings with their ways and nodes, and all that uses those.

        Never from the cache, which would not know of an upload a minute ago.
        """
        query = (
            f'[out:json][timeout:{_QUERY_SECONDS}];wr["building"]({_box(scene)});(._;>;)->.all;'
            "(way.all;way(bn.all);)->.ways;"
            "(.all;.ways;rel(bn.all);rel(bw.ways);rel(br.all););out meta;"
        )
        with self._lock:
            return self._ask(query)

    def _elements(self, query: str) -> list[dict[str, Any]]:
        cached = self._cache / f"overpass-{hashlib.sha256(query.encode()).hexdigest()[:16]}.json"
        with self._lock:
            # A missing or damaged copy is asked for again.
            with suppress(OSError, ValueError):
                if time.time() - cached.stat().st_mtime < _CACHE_SECONDS:
                    return json.loads(cached.read_bytes())
            elements = self._ask(query)
            write_atomically(cached, json.dumps(elements).encode())
            return elements

    def _ask(self, query: str) -> list[dict[str, Any]]:
        if time.monotonic() < self._not_before:
            raise RooftraceError(
                f"Overpass asked for a pause. Try again in {_PAUSE_SECONDS} seconds."
            )
        try:
            response = web_session(retries=0).post(
                services()["overpass"],
                {"data": query},
                # Its front end has turned away requests that name no Referer.
                headers={"Accept": "application/json", "Referer": user_agent()},
                timeout=_QUERY_SECONDS + 15,
            )
            if response.status_code in (429, 504):
                self._not_before = time.monotonic() + _PAUSE_SECONDS
                raise RooftraceError(f"Overpass is busy. Try again in {_PAUSE_SECONDS} seconds.")
            if response.status_code in (403, 406):
                raise RooftraceError(
                    f"Overpass refuses this client (HTTP {response.status_code}). Set "
                    f"${CONTACT_VARIABLE} to your e-mail or web address, or name another "
                    "Overpass server in $ROOFTRACE_SERVICES."
                )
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


def _georeference(scene: Scene) -> Georeference:
    if scene.georeference is None:
        raise RooftraceError("OpenStreetMap needs a scene with a georeference.")
    return scene.georeference


def _box(scene: Scene) -> str:
    """South, west, north and east, as Overpass takes them."""
    georeference = _georeference(scene)
    if scene.frame.area * scene.pixel_area > _MOST_AREA_KM2 * 1e6:
        raise RooftraceError(f"Overpass is asked for {_MOST_AREA_KM2} km² at most. Import a file.")
    corners = georeference.points_to_map(shapely.get_coordinates(scene.frame))
    longitudes = np.unwrap(corners[:, 0], period=360)
    # Across 180°, the west edge has the greater longitude, which Overpass understands.
    west, east = (np.array([longitudes.min(), longitudes.max()]) + 180) % 360 - 180
    south, north = corners[:, 1].min(), corners[:, 1].max()
    return f"{south:.7f},{west:.7f},{north:.7f},{east:.7f}"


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
