"""Which reader or writer goes with which file."""

import json
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError

from shapely.errors import ShapelyError

from rooftrace.annotations.exchange.formats import (
    coco,
    geojson,
    gis,
    kml,
    mask,
    oriented,
    osm,
    tables,
)
from rooftrace.annotations.exchange.formats.layer import MOST_BYTES, Layer, RawLabels
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing


def _read_json(path: Path, scene: Scene) -> RawLabels:
    document = json.loads(path.read_bytes())
    if "annotations" in document:
        return coco.parse(document, path.name, scene)
    return geojson.parse(document, path.name)


READERS: dict[str, Callable[[Path, Scene], RawLabels]] = {
    ".geojson": _read_json,
    ".json": _read_json,
    ".gpkg": lambda path, _: gis.read_geopackage(path),
    ".zip": lambda path, _: gis.read_zipped_shapefile(path),
    ".shp": lambda path, _: gis.read_shapefile(path),
    ".kml": lambda path, _: kml.read(path),
    ".kmz": lambda path, _: kml.read(path),
    ".txt": oriented.read,
    **dict.fromkeys((".png", ".tif", ".tiff", ".jpg", ".jpeg"), mask.read),
}


def read_labels(path: Path, scene: Scene) -> RawLabels:
    if path.suffix.lower() not in READERS:
        raise RooftraceError(
            f"{path.name} is no known label file. Use one of {', '.join(READERS)}."
        )
    if not path.is_file():
        raise RooftraceError(f"{path} does not exist. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise RooftraceError(f"{path.name} is larger than 1 GB. Cut it to the scene's area.")
    try:
        return READERS[path.suffix.lower()](path, scene)
    except (KeyError, TypeError, AttributeError, IndexError, ZeroDivisionError) as error:
        raise RooftraceError(
            f"{path.name} does not have the layout of its format ({error!r}). Export it again."
        ) from error
    except UnicodeError as error:
        raise RooftraceError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, ShapelyError, ParseError, zipfile.BadZipFile, RecursionError) as error:
        raise RooftraceError(f"{path.name} cannot be read ({error}). Export it again.") from error


@dataclass(frozen=True)
class Format:
    title: str
    suffix: str
    write: Callable[[Layer, Path], None]


# Of two formats with one suffix, the first is the one that the suffix picks.
FORMATS = {
    "geojson": Format("GeoJSON", ".geojson", geojson.write),
    "gpkg": Format("GeoPackage", ".gpkg", gis.write_geopackage),
    "shapefile": Format("Shapefile (zipped)", ".zip", gis.write_zipped_shapefile),
    "geoparquet": Format("GeoParquet", ".parquet", tables.write_geoparquet),
    "csv": Format("CSV", ".csv", tables.write_csv),
    "osm": Format("JOSM .osm", ".osm", osm.write),
    "coco": Format("COCO", ".json", coco.write),
    "dota": Format("DOTA", ".txt", oriented.write_dota),
    "yolo-obb": Format("YOLO-OBB", ".txt", oriented.write_yolo),
    "mask": Format("Mask GeoTIFF", ".tif", mask.write),
}


def format_for(path: Path, name: str | None = None) -> Format:
    if name is not None and name not in FORMATS:
        raise RooftraceError(f"There is no format '{name}'. Use one of {', '.join(FORMATS)}.")
    suffix = path.suffix.lower().replace(".tiff", ".tif")
    for key, candidate in FORMATS.items():
        if key == name or (name is None and candidate.suffix == suffix):
            return candidate
    suffixes = ", ".join(dict.fromkeys(each.suffix for each in FORMATS.values()))
    raise RooftraceError(f"{path.name} has no known suffix. Use one of {suffixes}.")


def layer_bytes(layer: Layer, name: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "buildings" + FORMATS[name].suffix)
        FORMATS[name].write(layer, path)
        return path.read_bytes()


def write_layer(layer: Layer, path: Path, name: str | None = None) -> None:
    write = format_for(path, name).write
    if path.resolve() in [each.resolve() for each in layer.scene.paths]:
        raise RooftraceError(f"{path} is the imagery itself. Choose another name.")
    with replacing(path) as scratch:
        write(layer, scratch)
