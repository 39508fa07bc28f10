"""GeoPackage and Shapefile, through GDAL. pyogrio loads pandas, so it waits until it is needed."""

import tempfile
import warnings
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.layer import (
    MOST_BYTES,
    Layer,
    RawLabels,
    building_classes,
)
from rooftrace.engine.runtime.errors import RooftraceError

_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")


def read_geopackage(path: Path) -> RawLabels:
    _require_start(path, b"SQLite format 3\0")
    return _read(path, path.name)


def read_shapefile(path: Path, name: str | None = None) -> RawLabels:
    _require_start(path, b"\0\0\x27\x0a")
    return _read(path, name or path.name)


def read_zipped_shapefile(path: Path) -> RawLabels:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        members = {
            PurePosixPath(member.filename.lower()): member
            for member in archive.infolist()
            if not PurePosixPath(member.filename).name.startswith("._")
        }
        layers = [str(name) for name in members if name.suffix == ".shp"]
        if not layers:
            raise RooftraceError(
                f"{path.name} holds no Shapefile. Zip the .shp with its .shx and .prj."
            )
        main = PurePosixPath(_building_layer(layers, path.name))
        for suffix in _SHAPEFILE_PARTS:
            if member := members.get(main.with_suffix(suffix)):
                if member.file_size > MOST_BYTES:
                    raise RooftraceError(
                        f"{path.name} unpacks to more than 1 GB. Cut it to the scene."
                    )
                Path(folder, f"labels{suffix}").write_bytes(archive.read(member))
        return read_shapefile(Path(folder, "labels.shp"), path.name)


def _require_start(path: Path, signature: bytes) -> None:
    # GDAL goes by content, and would open a renamed VRT that points at other files.
    with path.open("rb") as file:
        if file.read(len(signature)) != signature:
            raise ValueError("its content is not what its name says")


def _building_layer(names: list[str], file_name: str) -> str:
    chosen = sorted(building_classes(names, file_name))
    if len(chosen) != 1:
        raise RooftraceError(f"{file_name} has {len(chosen)} layers of buildings. Save just one.")
    return chosen[0]


def _read(path: Path, name: str) -> RawLabels:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        layers = pyogrio.list_layers(path)
        areas = [
            layer for layer, kind in layers if kind and not ("Point" in kind or "Line" in kind)
        ]
        layer = _building_layer(areas, name) if len(layers) > 1 else 0
        facts, _, shapes, columns = pyogrio.raw.read(path, layer=layer, force_2d=True)
    except (DataSourceError, DataLayerError) as error:
        raise ValueError("it is damaged, or a part of it is missing") from error
    if shapes is None:
        raise ValueError("it holds no shapes")
    rows = zip(*(column.tolist() for column in columns), strict=True)
    tags: list[dict[str, Any]] = [dict(zip(facts["fields"], row, strict=True)) for row in rows]
    return RawLabels(facts["crs"], shapely.from_wkb(shapes, on_invalid="fix"), tags)


def write_geopackage(layer: Layer, path: Path) -> None:
    columns = layer.columns() | {"tags": layer.tags}
    if layer.verdicts is not None:
        columns["verdict"] = layer.verdicts
    metadata = {"DESCRIPTION": layer.credit} if layer.credit else None
    _write(layer, path, columns, driver="GPKG", layer="buildings", layer_metadata=metadata)


def write_zipped_shapefile(layer: Layer, path: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        _write(layer, Path(folder, "buildings.shp"), layer.columns(), driver="ESRI Shapefile")
        for part in sorted(Path(folder).iterdir()):
            archive.write(part, part.name)
        if layer.credit:
            archive.writestr("credit.txt", layer.credit)


def _write(buildings: Layer, path: Path, columns: dict[str, np.ndarray], **options: Any) -> None:
    import pyogrio

    place = buildings.scene.georeference
    shapes = buildings.placed(place.crs) if place else buildings.outlines
    several = bool((shapely.get_num_geometries(shapes) > 1).any())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            path,
            shapely.to_wkb(shapes),
            list(columns.values()),
            list(columns),
            crs=place.crs if place else None,
            geometry_type="MultiPolygon" if several else "Polygon",
            promote_to_multi=several,
            **options,
        )
