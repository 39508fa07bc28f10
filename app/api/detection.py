"""Finding the buildings in imagery."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from rooftrace.annotations.exchange.exporting import layer_of_found, squared_up
from rooftrace.annotations.exchange.formats.registry import write_layer
from rooftrace.annotations.models.detectors import load_detector
from rooftrace.app.api.lookup import PathIn, find_model
from rooftrace.engine.imagery.raster import Bands
from rooftrace.engine.imagery.scene import Scene, open_scene
from rooftrace.engine.models.catalogue import SHIPPED, weights_key
from rooftrace.engine.models.specs import DEFAULT_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.buildings import Buildings


@dataclass(frozen=True)
class Detection:
    """The buildings found in one scene."""

    scene: Scene
    #: In the scene's pixels.
    buildings: Buildings

    def __len__(self) -> int:
        return len(self.buildings)

    @property
    def gsd_estimated(self) -> bool:
        """Whether the scene's resolution, `scene.gsd`, is a guess."""
        return self.scene.scale_estimated

    @property
    def outlines(self) -> np.ndarray:
        """Shapely polygons in longitude and latitude, else in the site's grid or in pixels."""
        return layer_of_found(self.scene, self.buildings).placed()

    def save(
        self, path: PathIn, format: str | None = None, square: bool = False, overwrite: bool = False
    ) -> None:
        """Write a file in the format that its suffix picks, or in the one named.

        An existing file is replaced only with `overwrite`, and the imagery never.
        """
        layer = layer_of_found(self.scene, self.buildings)
        write_layer(squared_up(layer) if square else layer, Path(path), format, overwrite)


def detect(
    image: PathIn | Sequence[PathIn],
    model: PathIn = DEFAULT_MODEL,
    *,
    gsd: float | None = None,
    bands: Bands | None = None,
    threshold: float | None = None,
    thorough: bool = False,
    device: str = "auto",
    workspace: PathIn | None = None,
    cluster: Any = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Detection:
    """Find the buildings in one image, or in adjacent GeoTIFFs taken as one.

    `cluster` is a Dask client. A long run that is killed resumes when it is called again.
    """
    weights = find_model(model, workspace)
    paths = [Path(image)] if isinstance(image, str | PathLike) else [Path(each) for each in image]
    scene = open_scene(paths, gsd, bands)
    detector = load_detector(weights, device, thorough)
    # Only now, so that bad input is refused before the seconds that PyTorch takes to load.
    from rooftrace.engine.detection.cluster import detect_on_cluster
    from rooftrace.engine.detection.scale import estimate_gsd
    from rooftrace.engine.detection.sliding_window import SlidingWindow

    if not scene.scale_known:
        guess = estimate_gsd(load_detector(SHIPPED[OUTLINE_MODEL], device), scene)
        scene = scene.at_gsd(guess, estimated=True)
    name = f"{scene.identity}-{weights_key(weights)}{'-thorough' * thorough}.db"
    journal = platformdirs.user_cache_path("rooftrace") / "unfinished" / name
    least = detector.model.config.threshold if threshold is None else threshold
    windows = SlidingWindow(detector, scene, journal, least=least)
    results = detect_on_cluster(cluster, windows, scene, weights, device) if cluster else None
    return Detection(scene, windows.run(on_progress, results))
