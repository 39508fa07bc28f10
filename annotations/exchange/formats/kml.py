"""KML and KMZ. Not read through GDAL, which may follow network links."""

import re
import zipfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from rooftrace.annotations.exchange.formats.layer import MOST_BYTES, RawLabels
from rooftrace.engine.outlines.frames import LONLAT
from rooftrace.engine.outlines.geometry import polygons_of


def read(path: Path) -> RawLabels:
    root = ElementTree.fromstring(
        _unzip(path) if path.suffix.lower() == ".kmz" else path.read_bytes()
    )
    if not root.tag.endswith("kml"):
        raise ValueError("it is XML, but not KML")
    shapes: list[list[list[list[str]]]] = []
    tags, skipped = [], Counter[str]()
    for placemark in root.iterfind(".//{*}Placemark"):
        if polygons := placemark.findall(".//{*}Polygon"):
            shapes += map(_rings, polygons)
            tags += [_attributes(placemark)] * len(polygons)
        else:
            skipped["not an area"] += 1
    return RawLabels(LONLAT, polygons_of(shapes), tags, skipped)


def _attributes(placemark: ElementTree.Element) -> dict[str, str | None]:
    tags = {data.get("name", ""): data.text for data in placemark.iterfind(".//{*}SimpleData")}
    tags |= {d.get("name", ""): d.findtext("{*}value") for d in placemark.iterfind(".//{*}Data")}
    return tags | {"name": placemark.findtext("{*}name")}


def _rings(polygon: ElementTree.Element) -> list[list[list[str]]]:
    return [
        [point.split(",") for point in re.sub(r"\s*,\s*", ",", ring.text or "").split()]
        for side in ("outer", "inner")
        for ring in polygon.iterfind(f"{{*}}{side}BoundaryIs//{{*}}coordinates")
    ]


def _unzip(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        documents = [each for each in archive.infolist() if each.filename.lower().endswith(".kml")]
        if not documents or documents[0].file_size > MOST_BYTES:
            raise ValueError("it holds no KML under 1 GB")
        return archive.read(documents[0])
