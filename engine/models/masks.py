"""From maps of probability to separate buildings."""

import cv2
import numpy as np
from scipy import ndimage
from torch import Tensor

from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.rasterise import trace

_LEAST_INTERIOR = 0.6
_LEAST_SEED_PIXELS = 8
_REACH_PIXELS = 8
# A smaller hole is noise, not a courtyard, and a poor model leaves thousands of them.
_LEAST_HOLE_PIXELS = 32


def unpack_maps(packed: Tensor) -> np.ndarray:
    """(2, H, W) float32 probabilities from (32, H/4, W/4) logits, 4 × 4 pixels to a cell."""
    # A pixel shuffle, in one copy from channels-last.
    cells = packed.float().sigmoid().unflatten(0, (2, 4, 4)).permute(0, 3, 1, 4, 2)
    return cells.reshape(2, 4 * packed.shape[1], -1).cpu().numpy()


def regions_of(building: np.ndarray) -> Buildings:
    """Each connected region of an (H, W) building map. Roofs that touch come out as one."""
    return _outlined(*_seeds(building, 0.5))


def split_mask(building: np.ndarray, border: np.ndarray) -> Buildings:
    """Buildings from two (H, W) maps: interiors, each grown back to the mask."""
    seeds, scores = _seeds(building * (1 - border), _LEAST_INTERIOR)
    return _outlined(_grown(seeds, building > 0.5), scores)


def _seeds(values: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The regions above `least`, numbered from 1, and their scores."""
    mask = values > least
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    owners, seeds = np.asarray(labels)[mask].astype(np.intp), np.zeros(mask.shape, np.uint16)
    sizes = np.bincount(owners)
    large = sizes >= _LEAST_SEED_PIXELS
    seeds[mask] = (np.cumsum(large) * large).astype(np.uint16)[owners]
    means = np.bincount(owners, values[mask])[large] / sizes[large]
    # A seed's mean cannot fall below the level that defines it; spread the rest over 0-1.
    return seeds, (means - least) / (1 - least)


def _grown(seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    labels, free = seeds.copy(), mask.view(np.uint8)
    kernels = [cv2.getStructuringElement(s, (3, 3)) for s in (cv2.MORPH_CROSS, cv2.MORPH_RECT)]
    for step in range(_REACH_PIXELS):
        cv2.copyTo(cv2.dilate(labels, kernels[step % 2]), free & (labels == 0), labels)
    return labels


def _outlined(labels: np.ndarray, scores: np.ndarray) -> Buildings:
    boxes = enumerate(ndimage.find_objects(labels, len(scores)), start=1)
    masks = ((labels[box] == n, (box[1].start, box[0].start)) for n, box in boxes)
    return Buildings(trace(masks, _LEAST_HOLE_PIXELS), scores)
