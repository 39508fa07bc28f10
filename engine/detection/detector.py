"""A model looking at batches of windows."""

import numpy as np
import shapely
import torch

from rooftrace.engine.buildings import Buildings
from rooftrace.engine.device import mixed_precision
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.models.base import BuildingModel, image_tensor

_CUDA_BATCH = 8


class Detector:
    def __init__(self, model: BuildingModel) -> None:
        self.model = model.eval()
        self.batch_size = _CUDA_BATCH if model.device.type == "cuda" else 1

    @torch.inference_mode()
    def look(self, pixels: np.ndarray) -> list[Buildings]:
        """The buildings in each of (B, H, W, 3) uint8 windows. Empty windows cost nothing."""
        results = [Buildings.of()] * len(pixels)
        filled = np.flatnonzero([window.any() for window in pixels])
        if len(filled):
            for index, dense in zip(filled, self.run_trunk(pixels[filled]), strict=True):
                results[index] = _on_data(self.model.decode(dense), pixels[index])
        return results

    @torch.inference_mode()
    def run_trunk(self, pixels: np.ndarray) -> torch.Tensor:
        """The trunk's float32 output for (B, H, W, 3) uint8, in smaller batches if need be."""
        try:
            with mixed_precision(self.model.device):
                return self.model.trunk(image_tensor(pixels).to(self.model.device)).float()
        except torch.OutOfMemoryError as error:
            if len(pixels) == 1:
                raise RooftraceError("The GPU is out of memory. Free some, or use cpu.") from error
        self.batch_size = len(pixels) // 2
        return torch.cat([self.run_trunk(half) for half in np.array_split(pixels, 2)])


def _on_data(found: Buildings, pixels: np.ndarray) -> Buildings:
    """Drop shapes whose middle lies in no-data or padding."""
    centres = shapely.get_coordinates(shapely.point_on_surface(found.outlines))
    # A few pixels, since one alone may be a truly black spot on a roof.
    points = centres[:, None] + np.array([[0, 0], [-2, -2], [2, -2], [2, 2], [-2, 2]])
    columns, rows = np.floor(points).astype(int).T
    height, width = pixels.shape[:2]
    inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    return found[(pixels[rows % height, columns % width].any(axis=2) & inside).sum(axis=0) >= 3]
