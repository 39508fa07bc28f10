"""Windowed reads of one GDAL raster as 8-bit RGB, whatever its bands, depth and no-data."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import from_gcps
from rasterio.windows import Window

from rooftrace.engine.imagery.pixels import Bounds, resample
from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.runtime.errors import RooftraceError

# Formats that hold their own pixels. Others, VRT first, can point at any file or address.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "WEBP"]
MOST_SIDE = 500_000
_MOST_BLOCK_BYTES = 2**30
_CACHE_BYTES = 128 * 2**20
_WORLDVIEW_RGB = (5, 3, 2)
_STRETCH_PERCENTILES = (0.5, 99.5)

Bands = tuple[int, int, int]

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


def open_dataset(path: Path) -> DatasetReader:
    if not path.is_file():
        raise RooftraceError(f"{path} does not exist. Check the path.")
    if path.stat().st_size == 0:
        raise RooftraceError(f"{path.name} is empty. Download or export it again.")
    try:
        with rasterio.Env():
            dataset = DatasetReader(str(path.resolve()), driver=_DRIVERS)
    except RasterioError as error:
        raise RooftraceError(
            f"{path.name} is damaged, or is not a GeoTIFF, JPEG 2000, PNG, JPEG or WebP image "
            "(a VRT or a saved web page, say). Download it again or export it as GeoTIFF."
        ) from error
    check_dataset(dataset, path.name)
    return dataset


def check_dataset(dataset: DatasetReader, name: str) -> None:
    if dataset.tags(ns="OVERVIEWS"):
        raise RooftraceError(f"{name} points at another file. Export it as a plain GeoTIFF.")
    if not dataset.count or "complex" in dataset.dtypes[0]:
        raise RooftraceError(f"{name} holds no optical bands. Export it as an RGB GeoTIFF.")
    block = (
        math.prod(dataset.block_shapes[0]) * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
    )
    if max(dataset.shape) > MOST_SIDE or block > _MOST_BLOCK_BYTES:
        raise RooftraceError(
            f"{name} ({dataset.width:,} × {dataset.height:,} px) is past the limit of "
            f"{MOST_SIDE:,} px a side and 1 GB a block. Cut it into tiled GeoTIFFs."
        )


def georeference_of(dataset: DatasetReader) -> Georeference | None:
    points, crs = dataset.gcps
    transform = from_gcps(points) if points and not dataset.crs else dataset.transform
    crs = dataset.crs or crs
    if not crs or transform.is_identity or not (crs.is_geographic or crs.is_projected):
        return None
    return None if transform.is_degenerate else Georeference(crs.to_wkt(), transform)


class Raster:
    def __init__(self, dataset: DatasetReader, bands: Bands | None = None) -> None:
        self.dataset, self.name = dataset, Path(dataset.name).name
        self.width: int = dataset.width
        self.height: int = dataset.height
        self.bands = bands or _colour_bands(dataset)
        if not all(1 <= band <= dataset.count for band in self.bands):
            raise RooftraceError(f"{self.name} has {dataset.count} bands. Choose among those.")
        self._lock = threading.Lock()
        self._palette = _palette(dataset)
        self._masked = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._alpha = self._true_alpha()
        #: (2, 3): the values of each band that become black and white. None leaves them be.
        self.limits: np.ndarray | None = None

    @property
    def needs_stretch(self) -> bool:
        return self._palette is None and self.dataset.dtypes[0] != "uint8"

    def read(self, bounds: Bounds, width: int, height: int) -> np.ndarray:
        left, top, right, bottom = bounds
        # Skipping pixels lets GDAL use overviews; enough are left to average.
        skip = max(int(min((right - left) / width, (bottom - top) / height) / 2), 1)
        column, row = max(int(left) - 1, 0), max(int(top) - 1, 0)
        columns = min(math.ceil(right) + 1, self.width) - column
        rows = min(math.ceil(bottom) + 1, self.height) - row
        values, valid = self._read_values(Window(column, row, columns, rows), skip)
        x, y = values.shape[2] / columns, values.shape[1] / rows
        area = ((left - column) * x, (top - row) * y, (right - column) * x, (bottom - row) * y)
        return resample(self._to_rgb(values, valid), area, width, height)

    def check_complete(self) -> None:
        """Raise if the file ends early, which opening it does not show."""
        for row in (0, self.height // 2, self.height - 1):
            self._read_values(Window(self.width - 1, row, 1, 1), 1)

    def sample_values(self) -> np.ndarray:
        """(3, N) valid values from all over the raster."""
        for windows, skip in (
            (self._spread_windows(), 1),
            ([Window(0, 0, self.width, self.height)], max(max(self.dataset.shape) // 1024, 1)),
        ):
            reads = [self._read_values(window, skip) for window in windows]
            values = np.concatenate([each[:, valid] for each, valid in reads], axis=1)
            if values.size:
                break
        return values

    def _spread_windows(self) -> list[Window]:
        width, height = min(self.width, 128), min(self.height, 128)
        columns = np.linspace(0, self.width - width, min(math.ceil(self.width / 128), 8), dtype=int)
        rows = np.linspace(0, self.height - height, min(math.ceil(self.height / 128), 8), dtype=int)
        return [Window(column, row, width, height) for row in rows for column in columns]

    @contextmanager
    def _reading(self) -> Iterator[DatasetReader]:
        try:
            with self._lock, rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
                yield self.dataset
        except RasterioError as error:
            raise RooftraceError(
                f"{self.name} is cut short or damaged. Download or export it again."
            ) from error

    def _true_alpha(self) -> int | None:
        """The alpha band, unless it is data that its writer mislabelled: alpha is all or none."""
        kinds = self.dataset.colorinterp
        band = kinds.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in kinds else None
        if band is None or band in self.bands:
            return None
        with self._reading() as dataset:
            values = np.stack([dataset.read(band, window=w) for w in self._spread_windows()])
        return band if np.isin(values, (0, values.max())).mean() > 0.9 else None

    def _read_values(self, window: Window, skip: int) -> tuple[np.ndarray, np.ndarray]:
        """(3, H, W) stored values, and (H, W) where they are data."""
        shape = (math.ceil(window.height / skip), math.ceil(window.width / skip))
        with self._reading() as dataset:
            values = dataset.read(self.bands, window=window, out_shape=(3, *shape))
            valid = self._holds_data(values)
            if self._alpha:
                valid &= dataset.read(self._alpha, window=window, out_shape=shape) > 0
            if self._masked:
                valid &= dataset.read_masks(1, window=window, out_shape=shape) > 0
        return values, valid

    def _holds_data(self, values: np.ndarray) -> np.ndarray:
        nodata = self.dataset.nodata
        if self._palette is not None:
            return values[0] != nodata if nodata is not None else np.ones(values.shape[1:], bool)
        valid = np.asarray(values.any(axis=0))
        if values.dtype.kind != "u":
            # NaN, -9999 and the types' extremes fill the margins of many files, declared or not.
            valid &= ((values > -9000) & (values < 1e30)).all(axis=0)
        if nodata is None and values.dtype == np.uint16:
            nodata = 65535
        if nodata:
            # A glaring roof saturates to the same value in specks; margins come in sheets.
            blank = (values == nodata).all(axis=0).astype(np.uint8)
            valid &= cv2.morphologyEx(blank, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8)) == 0
        return valid

    def _to_rgb(self, values: np.ndarray, valid: np.ndarray) -> np.ndarray:
        if self._palette is not None:
            pixels = self._palette[values[0]]
        elif self.limits is not None:
            low, high = self.limits.astype(np.float32)[:, :, None, None]
            levels = (np.where(valid, values, low) - low) * (255 / (high - low)) + 0.5
            pixels = cv2.merge(list(levels.clip(1, 255).astype(np.uint8)))
        else:
            pixels = cv2.merge(list(values))
        return pixels if valid.all() else cv2.bitwise_and(pixels, pixels, mask=valid.view(np.uint8))


def stretch_together(rasters: list[Raster]) -> None:
    """Give the rasters of one scene one stretch to 8 bits, so that no window or seam shows."""
    deep = [raster for raster in rasters if raster.needs_stretch]
    if not deep:
        return
    values = np.concatenate([raster.sample_values() for raster in deep], axis=1)
    if not values.size or (
        2 < values.max() <= 255 and values.min() >= 0 and not (values % 1).any()
    ):
        limits = np.array([[0.0] * 3, [255.0] * 3])  # Already 8-bit, in a wider type.
    else:
        limits = np.percentile(values, _STRETCH_PERCENTILES, axis=1)
        limits[1] = np.where(limits[1] > limits[0], limits[1], limits[0] + 1)
    for raster in deep:
        raster.limits = limits


def _colour_bands(dataset: DatasetReader) -> Bands:
    described = [(name or "").strip().lower() for name in dataset.descriptions]
    for names in (described, [kind.name for kind in dataset.colorinterp]):
        if {"red", "green", "blue"} <= set(names):
            return names.index("red") + 1, names.index("green") + 1, names.index("blue") + 1
    if dataset.count == 8:
        return _WORLDVIEW_RGB
    return (1, 2, 3) if dataset.count >= 3 else (1, 1, 1)


def _palette(dataset: DatasetReader) -> np.ndarray | None:
    if dataset.colorinterp[0] != ColorInterp.palette:
        return None
    table = np.zeros((2**16, 3), np.uint8)
    for index, (*colour, opacity) in dataset.colormap(1).items():
        table[index] = colour if opacity else 0
    return table
