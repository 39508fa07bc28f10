"""An extract laid on a scene, in metres along the scene's axes, where distances are true."""

from functools import cached_property
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.openstreetmap.extract import Extract, Key
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.runtime.errors import RooftraceError


class Ground:
    """`offset` is how far, in scene pixels, OpenStreetMap's buildings were shifted to fit."""

    def __init__(self, scene: Scene, extract: Extract, offset: np.ndarray) -> None:
        if scene.georeference is None:
            raise RooftraceError("OpenStreetMap needs a scene with a georeference.")
        self.extract, self._georeference = extract, scene.georeference
        self._scale, self._offset = np.array(scene.pixel_size), offset

    def from_pixels(self, shapes: Any) -> Any:
        """A shape that was drawn on the imagery, or an array of them, in metres."""
        return shapely.transform(shapes, lambda points: (points - self._offset) * self._scale)

    def from_imported(self, shape: shapely.Geometry) -> shapely.Geometry:
        """A shape as it was imported, before any shift, in metres."""
        return shapely.transform(shape, lambda points: points * self._scale)

    def to_places(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) metres as longitudes and latitudes."""
        places = self._georeference.points_to_map(points / self._scale)
        places[:, 0] = (places[:, 0] + 180) % 360 - 180
        return places

    def covers(self, outlines: np.ndarray) -> np.ndarray:
        """(N,) bool: where, for (N,) outlines in metres, the extract can say what is mapped."""
        if self.extract.bounds is None:
            return np.ones(len(outlines), bool)
        middles = self.to_places(shapely.get_coordinates(shapely.centroid(outlines)))
        return shapely.contains_xy(self.extract.bounds, middles)

    @cached_property
    def buildings(self) -> dict[Key, shapely.Geometry]:
        """OpenStreetMap's outlines, in metres."""
        outlines = np.fromiter(self.extract.buildings.values(), object)
        in_metres = shapely.transform(outlines, self._from_places)
        return dict(zip(self.extract.buildings, in_metres, strict=True))

    @cached_property
    def nodes(self) -> dict[Key, np.ndarray]:
        """The (2,) position, in metres, of each node of a building."""
        elements, ways_of = self.extract.elements, self.extract.ways_of
        ways = [way for building in self.buildings for way, _ in ways_of(building)]
        keys = list(dict.fromkeys(node for way in ways for node in elements[way].parts))
        places = np.reshape([elements[key].place for key in keys], (-1, 2))
        return dict(zip(keys, self._from_places(places), strict=True))

    def _from_places(self, places: np.ndarray) -> np.ndarray:
        return self._georeference.points_to_pixels(places) * self._scale
