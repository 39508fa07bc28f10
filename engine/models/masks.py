"""From maps of probability to separate buildings."""

import cv2
import numpy as np
from scipy import ndimage

from rooftrace.engine.buildings import Buildings
from rooftrace.engine.rasterise import trace

_LEAST_INTERIOR = 0.6
_LEAST_SEED_PIXELS = 8
_REACH_PIXELS = 8


def regions_of(building: np.ndarray) -> Buildings:
    """Each connected region of an (H, W) building map. Roofs that touch come out as one."""
    seeds = _seeds(building > 0.5)
    return _outlined(seeds, seeds, building, 0.5)


def split_mask(building: np.ndarray, border: np.ndarray) -> Buildings:
    """Buildings from two (H, W) maps: interiors, each grown back to the mask."""
    interior = building * (1 - border)
    seeds = _seeds(interior > _LEAST_INTERIOR)
    return _outlined(_grown(seeds, building > 0.5), seeds, interior, _LEAST_INTERIOR)


def _seeds(mask: np.ndarray) -> np.ndarray:
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    owners, seeds = np.asarray(labels, np.int32)[mask], np.zeros(mask.shape, np.uint16)
    large = np.bincount(owners) >= _LEAST_SEED_PIXELS
    seeds[mask] = (np.cumsum(large) * large)[owners]
    return seeds


def _grown(seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    labels, free = seeds.copy(), mask.view(np.uint8)
    kernels = [cv2.getStructuringElement(s, (3, 3)) for s in (cv2.MORPH_CROSS, cv2.MORPH_RECT)]
    for step in range(_REACH_PIXELS):
        cv2.copyTo(cv2.dilate(labels, kernels[step % 2]), free & (labels == 0), labels)
    return labels


def _outlined(labels: np.ndarray, seeds: np.ndarray, values: np.ndarray, least: float) -> Buildings:
    boxes = dict(enumerate(ndimage.find_objects(labels), start=1))
    outlines = trace((labels[box] == n, (box[1].start, box[0].start)) for n, box in boxes.items())
    seeded = seeds > 0
    owners = seeds[seeded]
    scores = np.bincount(owners, values[seeded])[1:] / np.bincount(owners)[1:]
    # A seed's mean cannot fall below the level that defines it; spread the rest over 0-1.
    return Buildings.of(outlines, (scores - least) / (1 - least))
