"""A building's tags: setting them, and what becomes of them when shapes are joined or parted."""

import json
from dataclasses import replace
from typing import Any

from rooftrace.annotations.editing.request import Request
from rooftrace.annotations.store.labels import Item, Status
from rooftrace.engine.runtime.errors import RooftraceError

#: The usual keys, each with the values that the inspector offers.
PRESETS = {
    "building": (
        *("yes", "house", "residential", "apartments", "hut", "shed", "commercial"),
        *("industrial", "school", "hospital", "religious", "roof", "construction", "ruins"),
    ),
    "building:levels": ("1", "2", "3", "4", "5"),
    "roof:material": ("metal", "roof_tiles", "concrete", "thatch", "wood", "eternit", "plastic"),
    "damage": ("none", "minor", "major", "destroyed"),
}
#: These say which object of OpenStreetMap a shape is, so no two shapes may share them.
OSM_ID_KEYS = ("osm_id", "osm_way_id", "@id")
#: OpenStreetMap's limit for a key and for a value.
LONGEST_TAG = 255

_STATUS_ONCE_TAGGED = {Status.SUGGESTED: Status.ACCEPTED, Status.IMPORTED: Status.DRAWN}


def retag(request: Request) -> list[Item]:
    """Set or take off tags on the chosen shapes. To tag a suggestion is to accept it."""
    changes = _checked(request.edit.tags)
    changed = []
    for item in request.chosen():
        if item.status in (Status.REJECTED, Status.DELETED):
            raise RooftraceError("That shape is no longer there.")
        tags = item.attributes | changes
        tags = {key: value for key, value in tags.items() if changes.get(key) != ""}
        if tags != item.attributes:
            status = _STATUS_ONCE_TAGGED.get(item.status, item.status)
            changed.append(replace(item, status=status, tags=_stored(tags)))
    return changed


def shared_tags(shapes: list[Item]) -> tuple[dict[str, Any], list[str]]:
    """The tags that all the shapes have, and the other keys that any has."""
    first, *rest = every = [item.attributes for item in shapes]
    shared = {k: value for k, value in first.items() if all(tags.get(k) == value for tags in rest)}
    return shared, sorted(set().union(*every) - set(shared))


def by_precedence(shapes: list[Item]) -> list[Item]:
    """Which lives on in a merge: OpenStreetMap's first, then tagged ones, then the largest."""

    def rank(item: Item) -> tuple[bool, bool, float]:
        is_from_osm = any(key in item.attributes for key in OSM_ID_KEYS)
        return is_from_osm, item.tags is not None, item.outline.area if item.tags else 0

    return sorted(shapes, key=rank, reverse=True)


def merged(shapes: list[Item]) -> str | None:
    """All the shapes' tags. Where they differ the first by precedence wins, unless it is "yes"."""
    tags: dict[str, Any] = {}
    for position, item in enumerate(by_precedence(shapes)):
        for key, value in (_without_ids(item) if position else item.attributes).items():
            if key not in tags or (key, tags[key]) == ("building", "yes"):
                tags[key] = value
    return _stored(tags)


def for_piece(whole: Item) -> str | None:
    """The tags of a piece that is split off."""
    return _stored(_without_ids(whole))


def for_copy(original: Item) -> str | None:
    """A copy is another building of the same kind, with no name or address."""
    return _stored({key: value for key, value in original.attributes.items() if key in PRESETS})


def _without_ids(item: Item) -> dict[str, Any]:
    return {key: value for key, value in item.attributes.items() if key not in OSM_ID_KEYS}


def _checked(tags: dict[str, str]) -> dict[str, str]:
    checked = {
        " ".join(str(key).split()): " ".join(str(value).split())
        for key, value in dict(tags).items()
    }
    for key, value in checked.items():
        if not key or max(len(key), len(value)) > LONGEST_TAG:
            raise RooftraceError(f"A tag needs a key, and holds {LONGEST_TAG} characters at most.")
        if key in OSM_ID_KEYS:
            raise RooftraceError(f"{key} ties a building to OpenStreetMap, and cannot be edited.")
    return checked


def _stored(tags: dict[str, Any]) -> str | None:
    return json.dumps(tags) if tags else None
