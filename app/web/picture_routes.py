"""Thumbnails: of a whole scene, and of the ground around one building."""

import math

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from rooftrace.app.web.served import KEEP, workspace_of
from rooftrace.engine.imagery.display import encode_jpeg, needs_overview

_SIDE = 160


def thumbnail(request: Request) -> Response:
    """A square JPEG of `?box=left,top,right,bottom` in scene pixels, or of the scene's middle."""
    scenes = workspace_of(request).scenes
    display = scenes.display(scenes.get(request.path_params["scene"]))
    scene = display.scene
    if "box" in request.query_params:
        box = _parse_box(request.query_params["box"])
    else:
        half = min(scene.width, scene.height) / 2
        if needs_overview(scene) and display.overview is None:
            half = min(half, 512)  # More would mean reading the whole of a large file.
        x, y = scene.width / 2, scene.height / 2
        box = (x - half, y - half, x + half, y + half)
    content = encode_jpeg(display.read(box, _SIDE, _SIDE))
    return Response(content, media_type="image/jpeg", headers=KEEP)


def _parse_box(text: str) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise HTTPException(400, "A box is four numbers.") from None
    if not (1 <= right - left < math.inf and 1 <= bottom - top < math.inf):
        raise HTTPException(400, "A box is at least a pixel wide and high.")
    return left, top, right, bottom
