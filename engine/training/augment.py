"""Making one camera's pictures look like many others'. All pictures are (H, W, 3) uint8 RGB."""

import cv2
import numpy as np

from rooftrace.engine.outlines import rasterise

_LEVELS = np.linspace(0, 1, 256)[:, None]


def data_mask(pixels: np.ndarray) -> np.ndarray:
    """(H, W) uint8, zero where the picture is black: no data."""
    return cv2.bitwise_not(cv2.inRange(pixels, (0, 0, 0), (3, 3, 3)))


def degrade(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Random light, haze, softness and compression. A `strength` of 1 spans ordinary imagery."""
    pixels = _relight(_recolour(pixels, rng, strength), rng, strength)
    draw = rng.random() / max(strength, 1e-6)
    if draw < 0.15:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.3))
    elif draw < 0.35:
        pixels = _coarsen(pixels, rng.uniform(0.4, 0.8))
    elif draw < 0.65:
        # Rotating a crop softens it; imagery in use is not rotated.
        pixels = _sharpen(pixels, rng.uniform(0.3, 1.2))
    if rng.random() < 0.15 * strength:
        pixels = _add_noise(pixels, rng, rng.uniform(2, 7))
    if rng.random() < 0.15 * strength:
        pixels = _compress(pixels, int(rng.integers(30, 85)))
    return pixels


def degrade_harshly(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a poor satellite scene: dark or hazy, tinted, unevenly lit, soft and compressed."""
    pixels = _recolour(pixels, rng, 1.2)
    if rng.random() < 0.4:
        pixels = _shade_unevenly(pixels, rng)
    contrast = rng.uniform(0.3, 1.1)
    black = rng.uniform(0, max(0.9 - contrast, 0.05)) * rng.choice([0.2, 1])
    levels = _LEVELS ** np.exp(rng.normal(0.1, 0.3)) * contrast * np.exp(rng.normal(0, 0.08, 3))
    pixels = _map_levels(pixels, levels + black + rng.normal(0, 0.03, 3))
    if rng.random() < 0.4:
        pixels = _add_noise(pixels, rng, rng.uniform(2, 9) * contrast)
    if rng.random() < 0.5:
        pixels = _coarsen(pixels, rng.uniform(0.33, 0.8))
    elif rng.random() < 0.5:
        across, down = rng.uniform(0.3, 1.7, 2).tolist()
        pixels = cv2.GaussianBlur(pixels, (0, 0), sigmaX=across, sigmaY=down)
    if rng.random() < 0.3:
        pixels = _sharpen(pixels, rng.uniform(0.5, 2.5))
    if rng.random() < 0.6:
        pixels = _compress(pixels, int(rng.integers(25, 90)))
    return pixels


def repaint_roofs(pixels: np.ndarray, outlines: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make some roofs much darker, paler or greyer, so that shape must tell them from ground."""
    chosen = np.zeros(pixels.shape[:2], np.uint8)
    rasterise.fill(chosen, outlines[rng.random(len(outlines)) < rng.uniform(0.2, 0.9)], 255)
    gain = np.exp(rng.uniform(-1.0, 0.1))
    lift = rng.uniform(0, 1 - min(gain, 1)) * rng.choice([0.1, 1])
    repainted = _map_levels(_recolour(pixels, rng, 2.0), _LEVELS * gain + lift + np.zeros(3))
    weights = cv2.GaussianBlur(chosen, (3, 3), 0).astype(np.float32) / 255
    return cv2.blendLinear(repainted, pixels, weights, 1 - weights)


def _recolour(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    saturation = 0.0 if rng.random() < 0.03 * strength else np.exp(rng.normal(0, 0.3 * strength))
    grey = np.full((3, 3), 1 / 3)
    # Now and then any hue at all, so that a few pictures' roofs cannot be learnt by their colour.
    spread = 1.0 if rng.random() < 0.4 * (strength - 0.5) else 0.12 * strength
    hue_turn, _ = cv2.Rodrigues(np.full(3, rng.normal(0, spread)))
    return cv2.transform(pixels, hue_turn @ (grey + saturation * (np.eye(3) - grey)))


def _relight(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    levels = _LEVELS ** np.exp(rng.normal(0, 0.2 * strength))
    levels = (levels - 0.45) * np.exp(rng.normal(0, 0.15 * strength)) + 0.45
    levels = levels * np.exp(rng.normal(0, 0.14 * strength) + rng.normal(0, 0.04 * strength, 3))
    if rng.random() < 0.25 * strength:
        haze = rng.uniform(0.1, 0.55)
        levels = levels * (1 - haze) + haze * (rng.uniform(0.3, 0.8) + rng.normal(0, 0.05, 3))
    return _map_levels(pixels, levels)


def _map_levels(pixels: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`levels` is (256, 3) in 0-1. Nothing becomes black, which would mean no data."""
    return cv2.LUT(pixels, (levels * 255).round().clip(4, 255).astype(np.uint8)[None])


def _shade_unevenly(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As under scattered cloud."""
    light = rng.uniform(0.45, 1.5, (4, 4, 1)).clip(max=1).repeat(3, axis=2)
    field = cv2.resize((light * 255).astype(np.uint8), pixels.shape[1::-1])
    return cv2.multiply(pixels, field, scale=1 / 255)


def _coarsen(pixels: np.ndarray, shrink: float) -> np.ndarray:
    height, width = pixels.shape[:2]
    size = round(width * shrink), round(height * shrink)
    return cv2.resize(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), (width, height))


def _sharpen(pixels: np.ndarray, amount: float) -> np.ndarray:
    return cv2.addWeighted(pixels, 1 + amount, cv2.blur(pixels, (3, 3)), -amount, 0)


def _add_noise(pixels: np.ndarray, rng: np.random.Generator, spread: float) -> np.ndarray:
    noise = rng.standard_normal(pixels.shape[:2], np.float32) * np.float32(spread)
    return cv2.add(pixels, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def _compress(pixels: np.ndarray, quality: int) -> np.ndarray:
    _, saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))
