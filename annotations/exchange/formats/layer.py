"""What every label reader gives, and what every writer takes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.frames import LONLAT
from rooftrace.engine.runtime.errors import RooftraceError

#: Stands for the scene's own pixels where a CRS is expected.
PIXELS = "pixels"
MOST_BYTES = 2**30


@dataclass
class RawLabels:
    """A file's shapes as it has them. `crs` is None where the file does not say."""

    crs: str | None
    shapes: np.ndarray
    #: Each shape's attributes, if the format has any.
    tags: list[dict[str, Any]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def building_classes(names: Iterable[str], file_name: str) -> set[str]:
    """Which of a file's class names mean a building."""
    names = set(names)
    words = ("build", "house", "roof", "footprint")
    chosen = {name for name in names if any(word in name.lower() for word in words)}
    if len(names) > 1 and not chosen:
        raise RooftraceError(
            f"{file_name} has the classes {', '.join(sorted(names)[:8])}, and none is called "
            "building. Keep only the buildings."
        )
    return chosen or names


@dataclass(frozen=True)
class Layer:
    """Buildings to write. Outlines are in the scene's pixels; a missing score is NaN."""

    scene: Scene
    outlines: np.ndarray
    scores: np.ndarray
    origins: np.ndarray
    #: Imported attributes as JSON, or None.
    tags: np.ndarray
    credit: str = ""
    #: How each fared against the truth. Only a GeoPackage holds them.
    verdicts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.outlines)

    def select(self, kept: np.ndarray) -> "Layer":
        columns = (self.outlines, self.scores, self.origins, self.tags)
        outlines, scores, origins, tags = (column[kept] for column in columns)
        return Layer(self.scene, outlines, scores, origins, tags, self.credit)

    def placed(self, crs: str = LONLAT) -> np.ndarray:
        """Outlines in `crs`, or in pixels with no georeference; outer rings anticlockwise."""
        place = self.scene.georeference
        return shapely.orient_polygons(place.to_map(self.outlines, crs) if place else self.outlines)

    def columns(self) -> dict[str, np.ndarray]:
        areas = shapely.area(self.outlines) * self.scene.pixel_areas_at(self.outlines)
        return {"score": self.scores.round(4), "area_m2": areas.round(2), "origin": self.origins}
