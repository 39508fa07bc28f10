"""A scene: pixels with their place and size on the ground."""

import hashlib
import math
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader

from rooftrace.engine.imagery import mosaic, photo
from rooftrace.engine.imagery.pixels import Bounds, Picture, Pixels
from rooftrace.engine.imagery.placement import (
    RPC_NOTE,
    georeference_of,
    placed_by_rpcs,
    site_grid_of,
)
from rooftrace.engine.imagery.raster import MOST_SIDE, Bands, Raster, open_dataset, stretch_together
from rooftrace.engine.imagery.vrt import is_vrt, vrt_sources
from rooftrace.engine.outlines.frames import Georeference, apply
from rooftrace.engine.outlines.geometry import linked_groups, overlaps
from rooftrace.engine.runtime.errors import RooftraceError

#: What an upload or a folder may hold. A .vrt opens only when it is named by its path.
IMAGE_SUFFIXES = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".webp", ".mbtiles", ".gpkg")
#: Files beside an image that say where it lies.
SIDECAR_SUFFIXES = (".tfw", ".tifw", ".pgw", ".jgw", ".j2w", ".wld", ".prj", ".rpb", ".xml")
_ALL_SIDECAR_SUFFIXES = (*SIDECAR_SUFFIXES, ".msk", ".ovr")
FINEST_GSD, COARSEST_GSD = 0.005, 2.5
MOST_AREA_KM2 = 10_000
_USUAL_GSD = 0.3


@dataclass(frozen=True, eq=False)
class Scene:
    """Imagery to map. Its pixels, x right and y down, are the frame of every stored outline."""

    paths: tuple[Path, ...]
    source: Pixels
    georeference: Georeference | None
    #: Ground metres along x and y, as the models are told. A placeholder unless `scale_known`.
    pixel_size: tuple[float, float]
    scale_known: bool
    bands: Bands
    band_count: int
    data_type: str
    #: Whether `pixel_size` is a model's guess.
    scale_estimated: bool = False
    #: For a scene with no `georeference`: its place in a survey's own grid.
    site_grid: Georeference | None = None
    #: Sentences on how it was read, which the user should see.
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Its first file's."""
        return self.paths[0].name

    @property
    def width(self) -> int:
        """In pixels."""
        return self.source.width

    @property
    def height(self) -> int:
        """In pixels."""
        return self.source.height

    @property
    def frame(self) -> shapely.Polygon:
        """Its whole area, in its pixels."""
        return shapely.box(0, 0, self.width, self.height)

    @property
    def pixel_area(self) -> float:
        """In m², by `pixel_size`."""
        return self.pixel_size[0] * self.pixel_size[1]

    @property
    def gsd(self) -> float:
        """Ground sample distance: metres a pixel, by `pixel_size`."""
        return math.sqrt(self.pixel_area)

    @property
    def grid(self) -> Georeference | None:
        """From its pixels to the coordinates of its own file, on Earth or on a site."""
        return self.georeference or self.site_grid

    @property
    def measured_gsd(self) -> float | None:
        """Metres a pixel that may be reported: the grid's, else a stated one, never a guess."""
        centre = np.array([shapely.Point(self.width / 2, self.height / 2)])
        gsd = math.sqrt(self.pixel_areas_at(centre)[0])
        return None if math.isnan(gsd) else gsd

    @property
    def striped(self) -> bool:
        """Whether reading any part of a row costs as much as reading all of it."""
        source = self.source
        return isinstance(source, Raster) and source.dataset.block_shapes[0][1] == source.width

    @property
    def pixels_key(self) -> str:
        """Changes whenever the files do, or the bands read from them."""
        files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self.paths]
        return _digest(files, self.bands)

    @property
    def fingerprint(self) -> str:
        """Changes whenever a model would see something else."""
        return _digest(self.pixels_key, self.pixel_size)

    @property
    def identity(self) -> str:
        """The fingerprint, for use among files from anywhere: two folders may hold lookalikes."""
        return _digest(self.fingerprint, [str(path.resolve()) for path in self.paths])

    @property
    def crs_name(self) -> str | None:
        """As people call it."""
        return CRS(self.grid.crs).name if self.grid else None

    def read(self, bounds: Bounds, width: int, height: int) -> np.ndarray:
        """An area within the scene, as (height, width, 3) uint8 RGB. Black is no data."""
        return self.source.read(bounds, width, height)

    def pixel_areas_at(self, outlines: np.ndarray) -> np.ndarray:
        """(N,) ground m² of a pixel under each outline, or NaN if the scale is only a guess.

        The grid decides where there is one, whatever `pixel_size` the models are told.
        """
        if self.georeference:
            return self.georeference.pixel_areas(shapely.bounds(outlines).reshape(-1, 4)[:, :2])
        if self.site_grid:
            return np.full(len(outlines), math.prod(_site_pixel_size(self.site_grid)))
        stated = self.scale_known and not self.scale_estimated
        return np.full(len(outlines), self.pixel_area if stated else math.nan)

    def at_gsd(self, gsd: float, estimated: bool = False) -> "Scene":
        """The same scene, declared or `estimated` to have `gsd` metres a pixel."""
        return _checked(
            replace(self, pixel_size=(gsd, gsd), scale_known=True, scale_estimated=estimated)
        )


def open_scene(
    paths: Path | Sequence[Path],
    gsd: float | None = None,
    bands: Bands | None = None,
    estimated: bool = False,
) -> Scene:
    """Open one file, or adjacent files as one scene.

    `gsd` and `bands` overrule the files. `estimated` says that `gsd` is a guess.
    """
    paths = (paths,) if isinstance(paths, Path) else tuple(paths)
    if len(paths) > mosaic.MOST_PARTS:
        raise RooftraceError(f"A scene takes at most {mosaic.MOST_PARTS} files. Add fewer at once.")
    rasters = [Raster(open_dataset(path), bands) for path in paths]
    first = rasters[0].dataset
    on_site = site_grid_of(first) is not None
    grids = [georeference_of(each.dataset) or site_grid_of(each.dataset) for each in rasters]
    parts = [_reader(*each) for each in zip(paths, rasters, grids, strict=True)]
    stretch_together(rasters)
    source, grid = mosaic.join(parts, grids) if len(parts) > 1 else (parts[0], grids[0])
    if grid is None:
        size = _size_without_grid(first, paths[0])
    else:
        size = _site_pixel_size(grid) if on_site else _pixel_size(source, grid, paths[0])
    scene = Scene(
        paths,
        source,
        georeference=None if on_site else grid,
        pixel_size=size or (_USUAL_GSD, _USUAL_GSD),
        scale_known=size is not None,
        bands=rasters[0].bands,
        band_count=first.count,
        data_type=first.dtypes[0],
        site_grid=grid if on_site else None,
        notes=(RPC_NOTE,) if placed_by_rpcs(first) else (),
    )
    return _checked(scene) if gsd is None else scene.at_gsd(gsd, estimated)


def find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, hidden files and folders aside."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and is_image(path)
    )


def is_image(path: Path) -> bool:
    """Whether it is a file in a format of imagery."""
    suffix = path.suffix.lower()
    return suffix in IMAGE_SUFFIXES and path.is_file() and (suffix != ".gpkg" or _holds_tiles(path))


def _holds_tiles(geopackage: Path) -> bool:
    """Most GeoPackages beside imagery are labels or results."""
    address = f"{geopackage.resolve().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        query = "SELECT 1 FROM gpkg_contents WHERE data_type = 'tiles'"
        return connection.execute(query).fetchone() is not None
    return False


def sidecars_of(images: Sequence[Path]) -> list[Path]:
    """The other files that the images need: their place, mask and overviews, a VRT's sources."""
    sources = [source for image in images if is_vrt(image) for source in vrt_sources(image)]
    stems = set()
    for image in [*images, *sources]:
        stems |= {(image.parent, stem) for stem in (image.stem, image.name, f"{image.name}.aux")}
    rpc_names = {(folder, f"{stem}_rpc.txt".lower()) for folder, stem in stems}
    sidecars = [
        file
        for folder in {folder for folder, _ in stems}
        for file in folder.iterdir()
        if (folder, file.name.lower()) in rpc_names
        or (file.suffix.lower() in _ALL_SIDECAR_SUFFIXES and (folder, file.stem) in stems)
    ]
    return sorted([*sources, *sidecars])


def group_adjacent(paths: Sequence[Path]) -> list[list[Path]]:
    """Files that lie side by side go together. Two pictures of the same ground do not."""
    by_crs: dict[str, dict[Path, shapely.Geometry]] = {}
    groups = []
    for path in paths:
        if located := _footprint(path):
            crs, footprint = located
            by_crs.setdefault(crs, {})[path] = footprint
        else:
            groups.append([path])
    for members in by_crs.values():
        files, footprints = list(members), np.array(list(members.values()))
        i, j, _ = overlaps(footprints)
        layer = _layers(footprints)
        alike = layer[i] == layer[j]
        for group in linked_groups(len(files), i[alike], j[alike]):
            groups.append([files[index] for index in group])
    return groups


def _layers(footprints: np.ndarray) -> np.ndarray:
    """(N,) int: 0 for the first picture of some ground, 1 for the second, and so on."""
    earlier, later, _ = overlaps(footprints, share=0.5)
    layers = np.zeros(len(footprints), int)
    for index in np.unique(later):
        taken = set(layers[earlier[later == index]].tolist())
        layers[index] = min(set(range(len(taken) + 1)) - taken)
    return layers


def _footprint(path: Path) -> tuple[str, shapely.Geometry] | None:
    """The CRS and area, a pixel wider, of a file that could be part of a mosaic."""
    # A broken file stands alone, and says what is wrong when it is opened as a scene.
    with suppress(RooftraceError), open_dataset(path) as dataset:
        grid = georeference_of(dataset) or site_grid_of(dataset)
        if grid and grid.transform.is_rectilinear:
            widened = shapely.box(-1, -1, dataset.width + 1, dataset.height + 1)
            area = shapely.transform(widened, lambda points: apply(grid.transform, points))
            return rasterio.CRS.from_wkt(grid.crs).to_string(), area
    return None


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _reader(path: Path, raster: Raster, place: Georeference | None) -> Pixels:
    dataset = raster.dataset
    if dataset.driver in ("PNG", "JPEG", "WEBP"):
        if raster.width * raster.height > photo.MOST_PIXELS:
            raise RooftraceError(
                f"{path.name} has more than {photo.MOST_PIXELS // 10**6} megapixels, the limit "
                "for PNG, JPEG and WebP. Save it as GeoTIFF."
            )
        if dataset.dtypes[0] == "uint8" and raster.bands in ((1, 2, 3), (1, 1, 1)):
            return Picture(photo.read_photo(path, upright=place is None))
    raster.check_complete()
    return raster


def _size_without_grid(dataset: DatasetReader, path: Path) -> tuple[float, float] | None:
    """A world file with no CRS still gives the scale, and so does a drone's record."""
    if not dataset.transform.is_identity and 0.01 < dataset.res[0] < COARSEST_GSD:
        return dataset.res
    gsd = photo.drone_gsd(path) if dataset.driver == "JPEG" else None
    return (gsd, gsd) if gsd and FINEST_GSD <= gsd <= COARSEST_GSD else None


def _site_pixel_size(grid: Georeference) -> tuple[float, float]:
    metres = CRS(grid.crs).axis_info[0].unit_conversion_factor
    across, down, _ = grid.transform.column_vectors
    return math.hypot(*across) * metres, math.hypot(*down) * metres


def _pixel_size(source: Pixels, place: Georeference, path: Path) -> tuple[float, float]:
    misplaced = f"{path.name} lies nowhere on Earth in the CRS that it names. Assign the right one."
    try:
        size = place.pixel_size(source.width / 2, source.height / 2)
    except ProjError as error:
        raise RooftraceError(misplaced) from error
    if not np.isfinite(size).all():
        raise RooftraceError(misplaced)
    return size


def _checked(scene: Scene) -> Scene:
    if max(scene.pixel_size) > COARSEST_GSD:
        raise RooftraceError(
            f"{scene.name} has {max(scene.pixel_size):.3g} m pixels, too coarse to show buildings. "
            f"Use imagery of {COARSEST_GSD} m or finer."
        )
    if not min(scene.pixel_size) >= FINEST_GSD:
        raise RooftraceError(
            f"{scene.name} would have {min(scene.pixel_size):.3g} m pixels, finer than any "
            "overhead imagery. Set its resolution in metres per pixel."
        )
    area = scene.width * scene.height * scene.pixel_area / 1e6
    if area > MOST_AREA_KM2 or max(scene.width, scene.height) > MOST_SIDE:
        raise RooftraceError(
            f"{scene.name} spans {area:,.0f} km² in {scene.width:,} × {scene.height:,} px; the "
            f"limits are {MOST_AREA_KM2:,} km² and {MOST_SIDE:,} px a side. Split it."
        )
    return scene
