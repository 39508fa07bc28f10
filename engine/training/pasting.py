"""Copy-paste: one crop's roofs, and pieces of its bare ground, set among another's roofs."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from rooftrace.engine.outlines import geometry, rasterise

# Wide enough for a roof's eaves and the start of its shadow.
_RIM_KERNEL = np.ones((9, 9), np.uint8)
# A roof this large seldom finds room, so it goes on top of what is there.
_LARGE_PIXELS = 5000


@dataclass(frozen=True)
class Crop:
    """Has the fields of `Ground`, in the crop's pixels. Outlines may reach past its edge."""

    pixels: np.ndarray
    known: np.ndarray
    outlines: np.ndarray
    quads: np.ndarray
    single: np.ndarray


def paste(crop: Crop, donor: Crop, rng: np.random.Generator) -> Crop:
    """Every pasted roof is whole, and labelled. Only a large one may hide `crop`'s own."""
    height, width = crop.known.shape
    chosen = rng.random(len(donor.outlines)) < 0.7
    large = shapely.area(donor.outlines) >= _LARGE_PIXELS
    pasted, own = shapely.STRtree(crop.outlines).query(donor.outlines, "intersects")
    chosen[pasted[~large[pasted]]] = False
    outlines, single = crop.outlines.copy(), crop.single.copy()
    hiding = chosen[pasted]
    for above, below in zip(pasted[hiding], own[hiding], strict=True):
        outlines[[below]] = geometry.polygonal(outlines[[below]] - donor.outlines[[above]])
        single[below] = False
    taken, spared = np.zeros((2, height, width), np.uint8)
    rasterise.fill(taken, donor.outlines[chosen], 255)
    rasterise.fill(spared, np.concatenate([outlines, donor.outlines[~chosen]]), 255)
    # Bare ground comes too, or the seam alone would give a pasted roof away.
    region = cv2.dilate(taken, _RIM_KERNEL)
    for x, y in rng.uniform(0, (width, height), (width * height // 10_000, 2)):
        patch = cv2.boxPoints(((x, y), rng.uniform(15, 70, 2).tolist(), rng.uniform(0, 90)))
        cv2.fillConvexPoly(region, patch.astype(np.int32), 255)
    ground = np.where((spared == 0) & (donor.known > 0), cv2.blur(region, (7, 7)), 0)
    weights = np.maximum(ground, taken).astype(np.float32) / 255
    return Crop(
        cv2.blendLinear(donor.pixels, crop.pixels, weights, 1 - weights),
        np.where(taken, donor.known, crop.known),
        np.concatenate([outlines, donor.outlines[chosen]]),
        np.concatenate([crop.quads, donor.quads[chosen]]),
        np.concatenate([single, donor.single[chosen]]),
    )
