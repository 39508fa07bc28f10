"""Where a raster lies: from its own tags, control points, RPCs, or a world file and a .prj."""

from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader
from rasterio.transform import RPCTransformer, from_gcps

from rooftrace.engine.outlines.frames import LONLAT, Georeference
from rooftrace.engine.runtime.errors import RooftraceError

RPC_NOTE = (
    "Its place comes from its RPCs, and terrain is not corrected, so outlines may lie metres "
    "off. Orthorectify it for true positions."
)


def georeference_of(dataset: DatasetReader) -> Georeference | None:
    """The raster's place on Earth, if it has one."""
    if placed_by_rpcs(dataset):
        return Georeference(CRS.from_string(LONLAT).to_wkt(), _fitted_to_rpcs(dataset))
    crs, transform = _grid(dataset)
    if crs and (crs.is_geographic or crs.is_projected):
        return Georeference(crs.to_wkt(), transform)
    return None


def site_grid_of(dataset: DatasetReader) -> Georeference | None:
    """The raster's place in a survey's own grid, which is tied to no place on Earth."""
    crs, transform = _grid(dataset)
    if crs and not (crs.is_geographic or crs.is_projected):
        return Georeference(crs.to_wkt(), transform)
    return None


def placed_by_rpcs(dataset: DatasetReader) -> bool:
    """Whether a satellite's camera model is all that says where the raster lies."""
    return dataset.rpcs is not None and _grid(dataset)[0] is None


def _grid(dataset: DatasetReader) -> tuple[CRS | None, Affine]:
    """The CRS, and the transform from pixels to it. The CRS is None unless both are stated."""
    points, crs_of_points = dataset.gcps
    transform = from_gcps(points) if points and not dataset.crs else dataset.transform
    if transform.is_identity or transform.is_degenerate:
        return None, transform
    return dataset.crs or crs_of_points or _crs_beside(Path(dataset.name)), transform


def _crs_beside(image: Path) -> CRS | None:
    """Desktop GIS write a .prj beside a world file. GDAL reads it only for other formats."""
    for path in (image.with_suffix(".prj"), image.with_suffix(".PRJ")):
        if path.is_file():
            try:
                return CRS.from_wkt(path.read_text("utf-8-sig", errors="replace").strip())
            except CRSError as error:
                raise RooftraceError(
                    f"{path.name} does not describe a CRS in WKT. Export it again, or remove it."
                ) from error
    return None


def _fitted_to_rpcs(dataset: DatasetReader) -> Affine:
    """The transform to longitude and latitude that best fits the RPCs, at their mean height."""
    columns = np.tile(np.linspace(0, dataset.width, 7), 7)
    rows = np.repeat(np.linspace(0, dataset.height, 7), 7)
    heights = np.full(len(rows), dataset.rpcs.height_off)
    with RPCTransformer(dataset.rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001) as camera:
        longitudes, latitudes = camera.xy(rows, columns, heights, offset="ul")
    if not np.isfinite([longitudes, latitudes]).all():
        raise RooftraceError(
            f"The RPCs of {Path(dataset.name).name} give no place. Export it with a georeference."
        )
    places = np.column_stack([np.unwrap(longitudes, period=360), latitudes])
    pixels = np.column_stack([columns, rows, np.ones(len(rows))])
    matrix = np.linalg.lstsq(pixels, places)[0]
    return Affine(*matrix.T.ravel().tolist())
