"""A detection that keeps the model's maps as well as its buildings."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely
import torch

from rooftrace.engine.changes.evidence import BRIGHTNESS, NO_DATA, Evidence, blank_maps
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.detection.windows import Window
from rooftrace.engine.imagery.pixels import Imagery
from rooftrace.engine.models.footprints import Footprints
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL
from rooftrace.engine.models.unet import UNet
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.errors import RooftraceError

# The model's pixels to one of the kept maps', along each side.
_REDUCTION = 2


def survey(
    detector: Detector,
    imagery: Imagery,
    area: shapely.Geometry | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Evidence:
    """Run the model over the imagery, or around an `area` of it, in its pixels."""
    windows = _MapKeeper(detector, imagery, area)
    found = windows.run(on_progress)
    scale = windows.grid.scale * _REDUCTION
    gsd = float(np.sqrt(np.prod(scale * imagery.pixel_size)))
    threshold = detector.model.config.threshold
    return Evidence(windows.maps, found.moved(1 / scale), threshold, gsd, scale)


class _MapKeeper(SlidingWindow):
    def __init__(self, detector: Detector, imagery: Imagery, area: shapely.Geometry | None) -> None:
        if not isinstance(detector.model, Footprints | UNet):
            raise RooftraceError(
                f"A {detector.model.config.architecture} model draws no map of roofs, from which "
                f"changes are judged. Use {DEFAULT_MODEL}, {MASK_MODEL} or a version of either."
            )
        super().__init__(detector, imagery, area=area)
        self._model = detector.model
        width, height = (-(-side // _REDUCTION) for side in (self.grid.width, self.grid.height))
        self.maps = blank_maps(width, height, int(width * height * (1 - self.share)))

    @torch.inference_mode()
    def detect_windows(self, windows: list[Window], pixels: np.ndarray) -> list[Buildings]:
        results = [Buildings.of()] * len(windows)
        filled = np.flatnonzero([each.any() for each in pixels])
        outputs = self.detector.run_trunk(pixels[filled]) if len(filled) else []
        for index, dense in zip(filled, outputs, strict=True):
            self._keep(windows[index], self._model.maps(dense), pixels[index])
            results[index] = self._model.decode(dense)
        return results

    def _keep(self, window: Window, maps: np.ndarray, pixels: np.ndarray) -> None:
        """Store the core of one window's (2, H, W) probabilities and (H, W, 3) pixels."""
        height, width = pixels.shape[:2]
        planes = [cv2.convertScaleAbs(each[:height, :width], alpha=255) for each in maps]
        planes.append(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        size = (width // _REDUCTION, height // _REDUCTION)
        reduced = cv2.merge(
            [cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in planes]
        )
        reduced = cv2.copyTo(reduced, (reduced[:, :, BRIGHTNESS] != NO_DATA).view(np.uint8))

        view = np.array(window.bounds) // _REDUCTION
        end = np.minimum(view[2:], self.maps.shape[1::-1])
        core = np.clip(np.reshape(window.core, (2, 2)) / _REDUCTION, view[:2], end).astype(int)
        (left, top), (right, bottom) = core
        column, row = core[0] - view[:2]
        self.maps[top:bottom, left:right] = reduced[row:, column:][: bottom - top, : right - left]
