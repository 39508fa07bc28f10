"""KML and KMZ. Not read through GDAL, which may follow network links."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import shapely

from rooftrace.annotations.formats.layer import MOST_BYTES, RawLabels, polygon_from
from rooftrace.engine.frames import LONLAT


def read(path: Path) -> RawLabels:
    root = ElementTree.fromstring(
        _unzip(path) if path.suffix.lower() == ".kmz" else path.read_bytes()
    )
    if not root.tag.endswith("kml"):
        raise ValueError("it is XML, but not KML")
    labels = RawLabels(LONLAT)
    for placemark in root.iterfind(".//{*}Placemark"):
        polygons = [_polygon(element) for element in placemark.iterfind(".//{*}Polygon")]
        tags = {data.get("name", ""): data.text for data in placemark.iterfind(".//{*}SimpleData")}
        tags |= {
            d.get("name", ""): d.findtext("{*}value") for d in placemark.iterfind(".//{*}Data")
        }
        if polygons:
            labels.add(
                shapely.MultiPolygon(polygons), tags | {"name": placemark.findtext("{*}name")}
            )
        else:
            labels.skipped["not an area"] += 1
    return labels


def _polygon(element: ElementTree.Element) -> shapely.Polygon:
    rings = [
        [point.split(",") for point in re.sub(r"\s*,\s*", ",", ring.text or "").split()]
        for side in ("outer", "inner")
        for ring in element.iterfind(f"{{*}}{side}BoundaryIs//{{*}}coordinates")
    ]
    return polygon_from(rings)


def _unzip(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        documents = [each for each in archive.infolist() if each.filename.lower().endswith(".kml")]
        if not documents or documents[0].file_size > MOST_BYTES:
            raise ValueError("it holds no KML under 1 GB")
        return archive.read(documents[0])
