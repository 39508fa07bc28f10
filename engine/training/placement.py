"""Where a crop lies on its ground: a (2, 2) `linear` and an `offset`, as `linear @ xy + offset`."""

import numpy as np
import shapely

from rooftrace.engine.models.recipe import Recipe
from rooftrace.engine.training.ground import Ground

Placement = tuple[np.ndarray, np.ndarray]

_LEAST_ZOOM, _MOST_ZOOM = 1.5, 2.5


def random_placement(
    ground: Ground, size: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Placement:
    """A random turn, flip, scale and position for a crop of `size`, a width and a height."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    log_scale = rng.triangular(-0.55, 0, 0.55) + rng.normal(0, 0.08, 2)
    scale = np.exp(log_scale * recipe.rescaling)
    zoomed = rng.random() < recipe.zoom_share
    if zoomed:
        scale = rng.uniform(_LEAST_ZOOM, _MOST_ZOOM) * np.exp(rng.normal(0, 0.15, 2))
    linear = turn * scale * (rng.choice([-1, 1]), 1)
    ground_size = np.array(ground.pixels.shape[1::-1])
    reach = size.mean() / 2 / scale.mean()
    if len(ground.quads) and (zoomed or rng.random() < 0.5):
        chances = shapely.area(ground.outlines) ** (1.5 if zoomed else 0.5)
        roof = rng.choice(ground.quads, p=chances / chances.sum())
        centre = roof.mean(axis=0) + rng.uniform(-0.8, 0.8, 2) * reach
    else:
        centre = _known_point(ground, rng) * ground_size
    inset = np.minimum(reach * 0.9, ground_size / 2)
    return linear, size / 2 - linear @ centre.clip(inset, ground_size - inset)


def _known_point(ground: Ground, rng: np.random.Generator) -> np.ndarray:
    """As shares of the width and height."""
    if ground.known is None or not (known := ground.known[::4, ::4]).any():
        return rng.random(2)
    row, column = divmod(rng.choice(np.flatnonzero(known)), known.shape[1])
    return np.array([column, row]) / known.shape[::-1]


def lattice_placement(
    ground: Ground, size: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Placement:
    """A window on a lattice about the picture's middle, flipped and scaled by 0.9 to 1."""
    stride = recipe.window_stride
    ground_size = np.array(ground.pixels.shape[1::-1])
    steps = np.ceil(np.maximum(ground_size - size, 0) / stride).astype(int)
    centre = ground_size / 2 + (rng.integers(steps + 1) - steps / 2) * stride
    linear = np.diag(rng.choice([-1, 1], 2)) * rng.uniform(0.9, 1)
    return linear, size / 2 - linear @ centre
