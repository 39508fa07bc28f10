"""A scene: pixels with their place and size on the ground."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from rooftrace.engine.imagery import mosaic, photo
from rooftrace.engine.imagery.pixels import Bounds, Picture, Pixels
from rooftrace.engine.imagery.raster import (
    MOST_SIDE,
    Bands,
    Raster,
    georeference_of,
    open_dataset,
    stretch_together,
)
from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.outlines.geometry import linked_groups, overlaps
from rooftrace.engine.runtime.errors import RooftraceError

IMAGE_SUFFIXES = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".webp")
#: Files beside an image that say where it lies.
SIDECAR_SUFFIXES = (".tfw", ".pgw", ".jgw", ".j2w", ".wld", ".xml")
FINEST_GSD, COARSEST_GSD = 0.005, 2.5
MOST_AREA_KM2 = 10_000
_USUAL_GSD = 0.3


@dataclass(frozen=True, eq=False)
class Scene:
    paths: tuple[Path, ...]
    source: Pixels
    georeference: Georeference | None
    #: Ground metres along x and y. A placeholder while `scale_known` is false.
    pixel_size: tuple[float, float]
    scale_known: bool
    bands: Bands
    band_count: int
    data_type: str

    @property
    def name(self) -> str:
        return self.paths[0].name

    @property
    def width(self) -> int:
        return self.source.width

    @property
    def height(self) -> int:
        return self.source.height

    @property
    def frame(self) -> shapely.Polygon:
        return shapely.box(0, 0, self.width, self.height)

    @property
    def pixel_area(self) -> float:
        return self.pixel_size[0] * self.pixel_size[1]

    @property
    def gsd(self) -> float:
        return math.sqrt(self.pixel_area)

    @property
    def striped(self) -> bool:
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
        return CRS(self.georeference.crs).name if self.georeference else None

    def read(self, bounds: Bounds, width: int, height: int) -> np.ndarray:
        return self.source.read(bounds, width, height)

    def pixel_areas_at(self, outlines: np.ndarray) -> np.ndarray | float:
        """Ground m² of a pixel under each outline. It varies over a wide scene in degrees."""
        place = self.georeference
        if place is None or place.pixel_size(self.width / 2, self.height / 2) != self.pixel_size:
            return self.pixel_area
        return place.pixel_areas(shapely.bounds(outlines).reshape(-1, 4)[:, :2])

    def at_gsd(self, gsd: float) -> "Scene":
        """The same scene, declared to have `gsd` metres a pixel."""
        return _checked(replace(self, pixel_size=(gsd, gsd), scale_known=True))


def open_scene(
    paths: Path | Sequence[Path], gsd: float | None = None, bands: Bands | None = None
) -> Scene:
    """Open one file, or adjacent files as one scene. `gsd` and `bands` overrule the files."""
    paths = (paths,) if isinstance(paths, Path) else tuple(paths)
    if len(paths) > mosaic.MOST_PARTS:
        raise RooftraceError(f"A scene takes at most {mosaic.MOST_PARTS} files. Add fewer at once.")
    rasters = [Raster(open_dataset(path), bands) for path in paths]
    places = [georeference_of(raster.dataset) for raster in rasters]
    parts = [_reader(*each) for each in zip(paths, rasters, places, strict=True)]
    stretch_together(rasters)
    source, place = mosaic.join(parts, places) if len(parts) > 1 else (parts[0], places[0])
    first = rasters[0].dataset
    size = _pixel_size(source, place, paths[0])
    if size is None and not first.transform.is_identity and 0.01 < first.res[0] < COARSEST_GSD:
        size = first.res  # A world file with no CRS still gives the scale.
    scene = Scene(
        paths,
        source,
        place,
        size or (_USUAL_GSD, _USUAL_GSD),
        size is not None,
        rasters[0].bands,
        first.count,
        first.dtypes[0],
    )
    return _checked(scene) if gsd is None else scene.at_gsd(gsd)


def find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, hidden files and folders aside."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def sidecars_of(images: Sequence[Path]) -> list[Path]:
    """The files beside the images that give their place, mask or overviews."""
    stems = {(image.parent, image.stem) for image in images}
    stems |= {(image.parent, f"{image.name}{part}") for image in images for part in ("", ".aux")}
    return sorted(
        file
        for folder in {image.parent for image in images}
        for file in folder.iterdir()
        if file.suffix.lower() in (*SIDECAR_SUFFIXES, ".msk", ".ovr")
        and (folder, file.stem) in stems
    )


def group_adjacent(paths: Sequence[Path]) -> list[list[Path]]:
    """Files that lie side by side go together. Two pictures of the same ground do not."""
    systems: dict[str, list[tuple[Path, shapely.Geometry]]] = {}
    groups = []
    for path in paths:
        if located := _footprint(path):
            systems.setdefault(located[0], []).append((path, located[1]))
        else:
            groups.append([path])
    for members in systems.values():
        footprints = np.array([footprint for _, footprint in members])
        areas = shapely.area(footprints)
        i, j, shared = overlaps(footprints)
        if (shared > 0.5 * np.minimum(areas[i], areas[j])).any():
            groups += [[path] for path, _ in members]
        else:
            groups += [
                [members[k][0] for k in group] for group in linked_groups(len(members), i, j)
            ]
    return groups


def _footprint(path: Path) -> tuple[str, shapely.Geometry] | None:
    """The CRS and area of a file that could be part of a mosaic."""
    # A broken file stands alone, and says what is wrong when it is opened as a scene.
    with suppress(RooftraceError), open_dataset(path) as dataset:
        if dataset.crs and georeference_of(dataset) and dataset.transform.is_rectilinear:
            area = shapely.box(*dataset.bounds).buffer(dataset.res[0], join_style="mitre")
            return dataset.crs.to_string(), area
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


def _pixel_size(
    source: Pixels, place: Georeference | None, path: Path
) -> tuple[float, float] | None:
    if place is None:
        return None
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
