"""Making one camera's pictures look like many others'."""

import cv2
import numpy as np


def degrade(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Random light, haze, softness and compression on (H, W, 3) uint8. Black stays no data."""
    has_data = cv2.bitwise_not(cv2.inRange(pixels, (0, 0, 0), (3, 3, 3)))
    pixels = _relight(_recolour(pixels, rng, strength), rng, strength)
    draw = rng.random() / max(strength, 1e-6)
    if draw < 0.15:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.3))
    elif draw < 0.35:
        shrink = rng.uniform(0.4, 0.8)
        coarse = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(coarse, pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    elif draw < 0.65:
        # Rotating a crop softens it; imagery in use is not rotated.
        amount = rng.uniform(0.3, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.blur(pixels, (3, 3)), -amount, 0)
    if rng.random() < 0.15 * strength:
        noise = rng.standard_normal((*pixels.shape[:2], 1), np.float32) * rng.uniform(2, 7)
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15 * strength:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 85))]
        pixels = np.asarray(
            cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
        )
    return cv2.bitwise_and(pixels, pixels, mask=has_data)


def _recolour(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    saturation = 0.0 if rng.random() < 0.03 * strength else np.exp(rng.normal(0, 0.3 * strength))
    grey = np.full((3, 3), 1 / 3)
    # Now and then any hue at all, so that a few pictures' roofs cannot be learnt by their colour.
    spread = 1.0 if rng.random() < 0.4 * (strength - 0.5) else 0.12 * strength
    hue_turn, _ = cv2.Rodrigues(np.full(3, rng.normal(0, spread)))
    return cv2.transform(pixels, hue_turn @ (grey + saturation * (np.eye(3) - grey)))


def _relight(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2 * strength))
    levels = (levels - 0.45) * np.exp(rng.normal(0, 0.15 * strength)) + 0.45
    levels = levels * np.exp(rng.normal(0, 0.14 * strength) + rng.normal(0, 0.04 * strength, 3))
    if rng.random() < 0.25 * strength:
        haze = rng.uniform(0.1, 0.55)
        levels = levels * (1 - haze) + haze * (rng.uniform(0.3, 0.8) + rng.normal(0, 0.05, 3))
    return cv2.LUT(pixels, (levels * 255).round().clip(4, 255).astype(np.uint8)[None])
