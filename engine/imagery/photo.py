"""PNG, JPEG and WebP pictures, which cannot be read in windows and so are decoded whole."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rooftrace.engine.runtime.errors import RooftraceError

MOST_PIXELS = 175_000_000

# The limit above is the one that counts; Pillow warns from half of it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_photo(path: Path, upright: bool) -> np.ndarray:
    """(H, W, 3) uint8 RGB, black where transparent. `upright` applies the EXIF orientation."""
    try:
        with Image.open(path) as image:
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            return flatten(image)
    except (OSError, SyntaxError) as error:
        raise RooftraceError(f"{path.name} is cut short or damaged. Save it again.") from error


def flatten(image: Image.Image) -> np.ndarray:
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    pixels = np.asarray(image.convert("RGBA"))
    return pixels[..., :3] * (pixels[..., 3:] > 0)
