"""Asking a model for the roof under a hint. PyTorch loads on first use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely

from rooftrace.engine.imagery.scene import Scene

if TYPE_CHECKING:
    from rooftrace.engine.detection.detector import Detector


@dataclass(frozen=True)
class Fitter:
    """All in scene pixels. `neighbours` are (N,) mapped outlines to keep off."""

    scene: Scene
    load_detector: Callable[[], Detector]

    def footprint(self, hint: np.ndarray, neighbours: np.ndarray) -> shapely.Polygon | None:
        """The roof at a (K, 2) click, loop or box, or None if there is none."""
        from rooftrace.engine.detection.prompting import fit_footprint

        return fit_footprint(self.load_detector(), self.scene, hint, neighbours)

    def wing(
        self, outline: shapely.Geometry, click: np.ndarray, neighbours: np.ndarray
    ) -> shapely.Polygon | None:
        """`outline` with the wing at a (2,) click added or taken off, or None if there is none."""
        from rooftrace.engine.detection.prompting import toggle_wing

        return toggle_wing(self.load_detector(), self.scene, outline, click, neighbours)
