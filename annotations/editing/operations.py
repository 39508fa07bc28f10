"""The edits. Each is a function from a request to the new state of the items that it changes."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from shapely import affinity

from rooftrace.annotations.editing import outlines, tagging, validation
from rooftrace.annotations.editing.cells import CELL_PREFIX
from rooftrace.annotations.editing.request import Request
from rooftrace.annotations.store.labels import Item, Status, outlines_of
from rooftrace.engine.outlines import geometry
from rooftrace.engine.outlines.squaring import square_drawn
from rooftrace.engine.runtime.errors import RooftraceError

#: What a judgement makes of each status. The editor is sent this, to show edits before they land.
JUDGEMENTS = {
    "accept": {Status.SUGGESTED: Status.ACCEPTED, Status.REJECTED: Status.ACCEPTED},
    # Only a model's own shape is remembered as no building; a person's may be a slip.
    "remove": {
        Status.SUGGESTED: Status.REJECTED,
        Status.ACCEPTED: Status.REJECTED,
        Status.DRAWN: Status.DELETED,
        Status.IMPORTED: Status.DELETED,
    },
}
#: Two outlines are of one roof when each covers this share of the other.
_SAME_ROOF_SHARE = 0.5


def _judged(judgement: str, items: list[Item]) -> list[Item]:
    after = JUDGEMENTS[judgement]
    return [replace(item, status=after[item.status]) for item in items if item.status in after]


def _deleted(items: list[Item]) -> list[Item]:
    return [replace(item, status=Status.DELETED) for item in items]


def _draw(request: Request) -> list[Item]:
    return _in_place_of_same_roof(request, request.new(outlines.from_corners(request.points)))


def _fit(request: Request) -> list[Item]:
    """The model's outline for a hint, which arrives as the edit's rings."""
    fitted = request.new(request.in_metres(geometry.from_rings(request.edit.rings[0])))
    return _in_place_of_same_roof(request, replace(fitted, status=Status.ACCEPTED))


def _in_place_of_same_roof(request: Request, new: Item) -> list[Item]:
    """A much larger or smaller building stays: it may be another one."""
    same = [
        item
        for item in request.buildings_at(new.outline)
        if (item.outline & new.outline).area
        > _SAME_ROOF_SHARE * max(item.outline.area, new.outline.area)
    ]
    return [replace(new, tags=tagging.merged(same)), *_deleted(same)]


def _reshape(request: Request) -> list[Item]:
    changed = []
    for item, rings in zip(request.chosen(), request.edit.rings, strict=True):
        in_metres = [np.reshape(ring, (-1, 2)) * request.scene.pixel_size for ring in rings]
        changed.append(request.reshaped(item, outlines.from_rings(in_metres, item.outline)))
    return changed


def _strike(request: Request) -> list[Item]:
    """Remove what a stroke crosses. Shapes that it only grazes stay."""
    points = request.edit.points
    is_tap = not np.ptp(points, axis=0).any()
    stroke = shapely.Point(points[0]) if is_tap else shapely.LineString(points)
    crossed = [
        item
        for item in request.shapes_at(stroke)
        if (item.outline & stroke).length >= min(0.4 * item.outline.area**0.5, 0.6 * stroke.length)
    ]
    if not crossed:
        raise RooftraceError("That stroke crosses no shape.")
    # Of a shed on a large roof, a tap means the shed.
    smallest = min(crossed, key=lambda item: item.outline.area)
    return _judged("remove", [smallest] if is_tap else crossed)


def _square(request: Request) -> list[Item]:
    return [
        request.reshaped(item, square_drawn(request.in_metres(item.outline)))
        for item in request.chosen()
    ]


def _duplicate(request: Request) -> list[Item]:
    """The copies stand to the right, or to the left at the scene's edge."""
    shapes = request.chosen()
    originals = request.in_metres(outlines_of(shapes))
    left, _, right, _ = shapely.total_bounds(originals)
    width, edge = right - left, request.scene.width * request.scene.pixel_size[0]
    step = width if right + width / 2 < edge else -width
    return [
        request.new(affinity.translate(outline, step), number, tagging.for_copy(shape))
        for number, (shape, outline) in enumerate(zip(shapes, originals, strict=True))
    ]


def _merge(request: Request) -> list[Item]:
    shapes = request.chosen()
    if len(shapes) < 2:
        raise RooftraceError("Select two or more shapes to merge.")
    whole = outlines.merged(request.in_metres(outlines_of(shapes)))
    kept, *others = tagging.by_precedence(shapes)
    kept = replace(kept, tags=tagging.merged(shapes))
    return [request.reshaped(kept, whole), *_deleted(others)]


def _split(request: Request) -> list[Item]:
    if len(request.points) < 2:
        raise RooftraceError("Draw a line across the shape.")
    shape = _subject(request, shapely.LineString(request.edit.points))
    pieces = outlines.split(request.in_metres(shape.outline), request.points)
    return _in_pieces(request, shape, pieces)


def _cut(request: Request) -> list[Item]:
    hole = outlines.from_corners(request.points)
    shape = _subject(request, request.in_pixels(hole))
    return _in_pieces(request, shape, outlines.cut(request.in_metres(shape.outline), hole))


def _subject(request: Request, drawn: shapely.Geometry) -> Item:
    """The shape that a line or an area is meant for: a chosen one, else the one most under it."""
    chosen = [item for item in request.chosen() if item.outline.intersects(drawn)]
    under = chosen or request.shapes_at(drawn)
    if not under:
        raise RooftraceError("There is no shape under what you drew.")
    shared = outlines_of(under) & drawn
    return under[np.argmax(shapely.area(shared) if drawn.area else shapely.length(shared))]


def _in_pieces(request: Request, shape: Item, pieces: list[shapely.Polygon]) -> list[Item]:
    largest, *rest = pieces
    tags = tagging.for_piece(shape)
    others = [request.new(piece, number, tags) for number, piece in enumerate(rest)]
    return [request.reshaped(shape, largest), *others]


def _accept_rest(request: Request) -> list[Item]:
    """Accept the suggestions that touch a cell, if the cell is as the sender saw it."""
    waiting = request.suggestions.open_in(request.labels, request.cell_area)
    if waiting and request.edit.suggestions not in (None, request.suggestions.key):
        raise RooftraceError("Suggestions have just arrived in that cell. Look at them first.")
    request.refuse_unseen_changes()
    return _judged("accept", waiting)


def _finish(request: Request) -> list[Item]:
    """Mark a cell done. What is still suggested is accepted, or it would count as bare ground."""
    return [*_accept_rest(request), *validation.mapped(request)]


def _reopen(request: Request) -> list[Item]:
    return [replace(item, status=Status.ABSENT) for item in validation.done_marks(request)]


def overruled(request: Request, mine: list[Item]) -> list[Item]:
    """Deletions of what others have meanwhile put on the roofs that `mine` are about."""
    my_ids = {item.id for item in mine}
    theirs = {
        other.id: other
        for item in mine
        if not item.id.startswith((CELL_PREFIX, validation.NOTE_PREFIX))
        for other in request.buildings_at(item.outline)
        if other.id not in my_ids
        and (other.outline & item.outline).area
        > _SAME_ROOF_SHARE * min(other.outline.area, item.outline.area)
    }
    return _deleted([other for other in theirs.values() if request.unseen_author([other])])


class Operation(NamedTuple):
    """An edit's function, and the name that undo shows for it."""

    name: str
    apply: Callable[[Request], list[Item]]


OPERATIONS = {
    "draw": Operation("drawing a shape", _draw),
    "fit": Operation("fitting a shape", _fit),
    "wing": Operation("changing a wing", _reshape),
    "reshape": Operation("reshaping", _reshape),
    "accept": Operation("accepting", lambda request: _judged("accept", request.chosen())),
    "remove": Operation("removing", lambda request: _judged("remove", request.chosen())),
    "strike": Operation("striking out", _strike),
    "square": Operation("squaring", _square),
    "duplicate": Operation("copying", _duplicate),
    "merge": Operation("merging", _merge),
    "split": Operation("splitting", _split),
    "cut": Operation("cutting out", _cut),
    "accept-rest": Operation("accepting the rest of a cell", _accept_rest),
    "finish": Operation("marking a cell done", _finish),
    "reopen": Operation("reopening a cell", _reopen),
    "tag": Operation("tagging", tagging.retag),
    "validate": Operation("validating a cell", validation.validate),
    "send-back": Operation("sending a cell back", validation.send_back),
    "note": Operation("pinning a note", validation.pin_note),
    "resolve": Operation("resolving a note", validation.resolve_notes),
}
