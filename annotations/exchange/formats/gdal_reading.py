"""Vector formats that GDAL reads. pyogrio loads pandas, so it waits until it is needed.

GDAL picks its driver by a file's content, and some drivers read other files or addresses. So a
file must start as its name says before GDAL sees it.
"""

import itertools
import re
import tempfile
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import shapely

from rooftrace.annotations.exchange.formats.layer import MOST_BYTES, RawLabels
from rooftrace.annotations.exchange.formats.nearby import box_around, is_large
from rooftrace.annotations.exchange.formats.tables import unpacked
from rooftrace.engine.imagery.classes import UnclearClasses, building_classes
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.runtime.errors import RooftraceError

_XML_PROLOGUE = rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--[^<]*?-->\s*)*"
#: How each format starts.
SIGNATURES = {
    ".gpkg": rb"SQLite format 3\x00",
    ".shp": rb"\x00\x00\x27\x0a",
    ".fgb": rb"fgb\x03fgb",
    ".pbf": rb"\x00\x00\x00.\n\tOSMHeader",
    ".osm": _XML_PROLOGUE + rb"<osm[\s>]",
    ".gml": _XML_PROLOGUE + rb"<(\w+:)?\w*(FeatureCollection|CityModel)\s",
    ".dxf": rb"(\s*999\r?\n[^\n]*\n)*\s*0\r?\nSECTION",
}
_OPEN_OPTIONS: dict[str, dict[str, Any]] = {
    # The default index takes only rising ids, and JOSM's new objects have negative ones.
    ".osm": {"USE_CUSTOM_INDEXING": "NO"},
    ".gml": {"DOWNLOAD_SCHEMA": "NO", "WRITE_GFS": "NO"},
}
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix")


def read(path: Path, scene: Scene | None, classes: Collection[str], name: str = "") -> RawLabels:
    """The layer of buildings. Of a large file, only the box around the scene is read."""
    import pyogrio
    from pyogrio import errors

    suffix, name = path.suffix.lower(), name or path.name
    with path.open("rb") as file:
        start = file.read(4096)
    if not re.match(SIGNATURES[suffix], start, re.DOTALL) or re.search(b"<OGR[A-Z]|gdal_", start):
        raise ValueError("its content is not what its name says")
    source, options = str(path.resolve()), _OPEN_OPTIONS.get(suffix, {})
    try:
        with warnings.catch_warnings(action="ignore"):
            layer = _layer_to_read(source, suffix, name, classes)
            box = None
            if scene and is_large(path, scene):
                crs = pyogrio.read_info(source, layer, **options)["crs"]
                box = box_around(scene, crs) if crs else None
            facts, _, shapes, columns = pyogrio.raw.read(
                source, layer=layer, force_2d=True, bbox=box, datetime_as_string=True, **options
            )
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise ValueError("it is damaged, or a part of it is missing") from error
    if shapes is None:
        raise ValueError("it holds no shapes")
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return RawLabels(
        facts["crs"],
        shapely.from_wkb(shapes, on_invalid="fix"),
        [unpacked(dict(zip(facts["fields"], row, strict=True))) for row in rows],
        cut_to_scene=box is not None,
        layer=layer.lower() if isinstance(layer, str) else None,
    )


def _layer_to_read(source: str, suffix: str, name: str, classes: Collection[str]) -> str | int:
    if suffix in (".osm", ".pbf"):
        return "multipolygons"
    layers = list(_layers(source, suffix)) if suffix in (".gpkg", ".gml") else []
    shaped = [each for each in layers if "Point" not in (each["geometry_type"] or "Point")]
    areas = [each for each in shaped if "Line" not in each["geometry_type"]]
    if len(layers) < 2 or not shaped:
        return 0
    sizes = {each["layer_name"]: each["features"] for each in areas or shaped}
    return _building_layer(sizes, name, classes)


def _layers(source: str, suffix: str) -> Iterator[dict[str, Any]]:
    """Not `list_layers`, which takes no options: the GML driver would fetch a schema."""
    import pyogrio
    from pyogrio.errors import DataLayerError

    with suppress(DataLayerError):
        for index in itertools.count():
            yield pyogrio.read_info(source, index, **_OPEN_OPTIONS.get(suffix, {}))


def _building_layer(sizes: dict[str, int], file_name: str, classes: Collection[str]) -> str:
    """Layers are chosen as classes are."""
    named = [each for each in classes if each.lower() in map(str.lower, sizes)]
    chosen = building_classes(sizes, file_name, named)
    if len(chosen) > 1:
        raise UnclearClasses(file_name, sizes, "each is a layer, of which an import takes one")
    return chosen.pop()


def read_zipped_shapefile(path: Path, scene: Scene | None, classes: Collection[str]) -> RawLabels:
    """Only the chosen Shapefile's own parts are unpacked."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        members = {
            PurePosixPath(member.filename.lower()): member
            for member in archive.infolist()
            if not PurePosixPath(member.filename).name.startswith("._")
        }
        layers = {name.stem: name for name in members if name.suffix == ".shp"}
        if not layers:
            raise RooftraceError(
                f"{path.name} holds no Shapefile. Zip the .shp with its .shx and .prj."
            )
        stem = next(iter(layers))
        if len(layers) > 1:
            sizes = {
                stem: _shape_count(members.get(layers[stem].with_suffix(".shx"))) for stem in layers
            }
            stem = _building_layer(sizes, path.name, classes)
        for suffix in _SHAPEFILE_PARTS:
            if member := members.get(layers[stem].with_suffix(suffix)):
                if member.file_size > MOST_BYTES:
                    raise RooftraceError(
                        f"{path.name} unpacks to more than 1 GB. Unpack it, and import the .shp."
                    )
                Path(folder, f"labels{suffix}").write_bytes(archive.read(member))
        labels = read(Path(folder, "labels.shp"), scene, classes, path.name)
        labels.layer = stem if len(layers) > 1 else None
        return labels


def _shape_count(index: zipfile.ZipInfo | None) -> int:
    """A .shx has a header of 100 bytes, and 8 for each shape."""
    return (index.file_size - 100) // 8 if index else 0
