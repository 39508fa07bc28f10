"""Copy-paste: one crop's roofs, and pieces of its bare ground, set among another's roofs."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from rooftrace.engine.outlines import rasterise

# Wide enough for a roof's eaves and the start of its shadow.
_RIM_KERNEL = np.ones((9, 9), np.uint8)


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray
    known: np.ndarray
    outlines: np.ndarray
    quads: np.ndarray


def paste(crop: Crop, donor: Crop, rng: np.random.Generator) -> Crop:
    """`crop`'s own roofs stay as they are. Every pasted roof is whole, and labelled."""
    side = len(crop.pixels)
    chosen = rng.random(len(donor.outlines)) < 0.7
    chosen[shapely.STRtree(crop.outlines).query(donor.outlines, "intersects")[0]] = False
    taken, spared = np.zeros((2, side, side), np.uint8)
    rasterise.fill(taken, donor.outlines[chosen], 255)
    rasterise.fill(spared, np.concatenate([crop.outlines, donor.outlines[~chosen]]), 255)
    # Bare ground comes too, or the seam alone would give a pasted roof away.
    region = cv2.dilate(taken, _RIM_KERNEL)
    for x, y in rng.uniform(0, side, (side // 48, 2)):
        patch = cv2.boxPoints(((x, y), rng.uniform(15, 70, 2).tolist(), rng.uniform(0, 90)))
        cv2.fillConvexPoly(region, patch.astype(np.int32), 255)
    share = np.maximum(cv2.blur(region, (7, 7)), taken) & ~spared & (donor.known * np.uint8(255))
    weights = share.astype(np.float32) / 255
    return Crop(
        cv2.blendLinear(donor.pixels, crop.pixels, weights, 1 - weights),
        np.where(taken, donor.known, crop.known),
        np.concatenate([crop.outlines, donor.outlines[chosen]]),
        np.concatenate([crop.quads, donor.quads[chosen]]),
    )
