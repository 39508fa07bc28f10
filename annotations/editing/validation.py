"""The edits by which one person checks another's cell: validating, sending back, and notes.

A cell's item names its `mappers`, the last one last, and its `validator` if it has one.
"""

import json
from dataclasses import replace

import shapely

from rooftrace.annotations.editing.cells import cell_id
from rooftrace.annotations.editing.request import Request
from rooftrace.annotations.store.edit_log import EditLog
from rooftrace.annotations.store.labels import Item, Status, outlines_of
from rooftrace.engine.runtime.errors import RooftraceError

NOTE_PREFIX = "note-"
_LONGEST_NOTE = 1000
#: Half the side, in scene pixels, of the square that stands for a note's spot.
_PIN_RADIUS = 0.05


def mappers_of(mark: Item, log: EditLog) -> list[str]:
    """Who has marked a cell done. A mark of workspace format 1 has only its operation's author."""
    return mark.attributes.get("mappers") or [log.last_changed_by(mark)]


def done_marks(request: Request) -> list[Item]:
    """The done cells on the edit's cell: itself, or those of a grid at another resolution."""
    marks = request.labels.having(Status.DONE)
    shared = shapely.area(shapely.intersection(outlines_of(marks), request.cell_area))
    return [mark for mark, area in zip(marks, shared, strict=True) if area > 0]


def mapped(request: Request) -> list[Item]:
    """The edit's cell, marked done by the sender. One that is done keeps its people."""
    author = request.stamp.author
    earlier = request.labels.items.get(cell_id(request.cell_area))
    if earlier is None or earlier.status == Status.ABSENT:
        return [_mark(request, Status.DONE, [author])]
    if earlier.status == Status.DONE:
        return []
    others = [name for name in mappers_of(earlier, request.log) if name != author]
    return [_mark(request, Status.DONE, [*others, author])]


def validate(request: Request) -> list[Item]:
    """Say that somebody else's done cell is right. That resolves its notes."""
    mappers = _mappers_to_check(request)
    return [*_resolved(_notes_in_cell(request)), _mark(request, Status.DONE, mappers, checked=True)]


def send_back(request: Request) -> list[Item]:
    """Open somebody else's done cell again, for the reasons in its notes."""
    mappers = _mappers_to_check(request)
    if not _notes_in_cell(request):
        raise RooftraceError("Pin a note in the cell first, so that its mapper knows what to mend.")
    mark = _mark(request, Status.SENT_BACK, mappers, checked=True)
    return [*_resolved([each for each in done_marks(request) if each.id != mark.id]), mark]


def pin_note(request: Request) -> list[Item]:
    """A note at the edit's point."""
    text, spot = str(request.edit.text).strip(), shapely.Point(request.edit.points[0])
    if not 0 < len(text) <= _LONGEST_NOTE:
        raise RooftraceError(f"A note holds 1 to {_LONGEST_NOTE:,} characters.")
    if not request.scene.frame.intersects(spot):
        raise RooftraceError("That spot lies outside the imagery.")
    tags = json.dumps({"text": text, "author": request.stamp.author})
    pin = spot.buffer(_PIN_RADIUS, cap_style="square")
    return [Item(NOTE_PREFIX + request.stamp.key, Status.NOTE, pin, tags=tags)]


def resolve_notes(request: Request) -> list[Item]:
    """Take away the notes that the edit names."""
    notes = request.labels.having(Status.NOTE)
    return _resolved([note for note in notes if note.id in request.edit.ids])


def _mappers_to_check(request: Request) -> list[str]:
    marks = done_marks(request)
    if not shapely.union_all(outlines_of(marks)).covers(request.cell_area):
        raise RooftraceError("That cell is not marked done, so there is nothing to check yet.")
    mappers = list(dict.fromkeys(name for mark in marks for name in mappers_of(mark, request.log)))
    if request.stamp.author in mappers:
        raise RooftraceError("You mapped that cell, so somebody else has to check it.")
    request.refuse_unseen_changes()
    return mappers


def _mark(request: Request, status: Status, mappers: list[str], checked: bool = False) -> Item:
    people = {"mappers": mappers} | ({"validator": request.stamp.author} if checked else {})
    return Item(cell_id(request.cell_area), status, request.cell_area, tags=json.dumps(people))


def _notes_in_cell(request: Request) -> list[Item]:
    area = request.cell_area
    return [note for note in request.labels.having(Status.NOTE) if area.intersects(note.outline)]


def _resolved(items: list[Item]) -> list[Item]:
    return [replace(item, status=Status.ABSENT) for item in items]
