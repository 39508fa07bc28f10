"""What has changed, from three states of each building: as imported, as it is in the workspace,
and as it is in OpenStreetMap now. Where both have changed one thing, OpenStreetMap's stays.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.editing.tagging import OSM_ID_KEYS
from rooftrace.annotations.exchange.exporting import layer_of_items
from rooftrace.annotations.exchange.formats.josm import is_for_osm, new_building_tags, tag_text
from rooftrace.annotations.exchange.openstreetmap.changeset import Changeset
from rooftrace.annotations.exchange.openstreetmap.extract import Extract, Key
from rooftrace.annotations.exchange.openstreetmap.ground import Ground
from rooftrace.annotations.exchange.openstreetmap.noding import SAME_SPOT_METRES
from rooftrace.annotations.exchange.openstreetmap.rewriting import BuildingEdit, obstacle, rewrite
from rooftrace.annotations.store.edit_log import EditLog
from rooftrace.annotations.store.labels import Item, Status, outlines_of
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import MOST_SHARED, overlaps

_ID = re.compile(r"(?:(way|relation)/|(w|r))?(\d+)")
#: More than sharing and rounding its nodes can move an outline.
_SAME_OUTLINE_METRES = 2 * SAME_SPOT_METRES


@dataclass(frozen=True)
class RoundTrip:
    """The changes, how many buildings are "new", "modified" and "deleted", and what is left out."""

    changeset: Changeset
    counts: Counter[str]
    #: Buildings that were drawn here, and that OpenStreetMap has already.
    already_there: int
    #: A sentence for each edit that could not be written.
    left_out: list[str]

    def summary(self) -> str:
        """The counts, in words."""
        counts = ", ".join(
            f"{self.counts[kind]:,} {kind}" for kind in ("new", "modified", "deleted")
        )
        there = f" OpenStreetMap already has {self.already_there:,} more."
        return f"Buildings: {counts}.{there if self.already_there else ''}"


@dataclass
class _Lineage:
    """One building of OpenStreetMap. Each list has an item for each of its parts."""

    imported: list[Item] = field(default_factory=list)
    #: As imported, after any shift onto the imagery.
    shown: list[Item] = field(default_factory=list)
    now: list[Item] = field(default_factory=list)


def plan_round_trip(
    scene: Scene,
    log: EditLog,
    extract: Extract,
    credit: str,
    within: shapely.Geometry | None = None,
) -> RoundTrip:
    """The scene's labels as changes to `extract`; only those whose middle is `within`, if given."""
    lineages, new = _lineages(log, extract)
    ground = Ground(scene, extract, _offset(lineages))
    new = _after_taking_over(lineages, new)
    edits, left_out, held_back = [], [], []
    for key, lineage in lineages.items():
        if not _is_within(lineage.now or lineage.shown, within):
            held_back += lineage.now if _is_reshaped(lineage) else []
            continue
        edit = _edit_of(key, lineage, ground)
        if isinstance(edit, str):
            left_out.append(f"{key} is left as it is: {edit}.")
            held_back += lineage.now
        elif edit:
            edits.append(edit)
    edits = _without_half_edits(edits, ground.from_pixels(outlines_of(held_back)), ground, left_out)
    new = [item for item in new if _is_within([item], within)]
    covered = ground.covers(ground.from_pixels(outlines_of(new)))
    if beyond := int((~covered).sum()):
        left_out.append(f"New buildings beyond the file's bounds are left out: {beyond:,}.")
    new = list(compress(new, covered))
    additions = _additions(scene, new, credit, edits, ground)
    counts = Counter(
        "deleted" if edit.outline is not None and edit.outline.is_empty else "modified"
        for edit in edits
    )
    counts["new"] = len(additions)
    changeset = rewrite(edits + additions, ground)
    return RoundTrip(changeset, counts, len(new) - len(additions), left_out)


def _key_of(attributes: dict[str, Any], extract: Extract) -> Key | None:
    """A bare number may be a way's or a relation's, so the extract decides."""
    for column in OSM_ID_KEYS:
        if match := _ID.fullmatch(tag_text(attributes.get(column, ""))):
            named = "way" if column == "osm_way_id" else match[1] or match[2] or ""
            if not named and attributes.get("type") == "multipolygon":
                named = "relation"
            keys = [Key(k, int(match[3])) for k in ("way", "relation") if k.startswith(named)]
            return next((key for key in keys if key in extract.buildings), keys[0])
    return None


def _lineages(log: EditLog, extract: Extract) -> tuple[dict[Key, _Lineage], list[Item]]:
    """The buildings that were imported from OpenStreetMap, and all the others."""
    labels, histories = log.labels(), log.histories("kind", "import")
    lineages: dict[Key, _Lineage] = {}
    for history in sorted(histories.values(), key=lambda history: history[0].item.revision):
        first, last = history[0].item, history[-1].item
        key = _key_of(first.attributes, extract)
        if key is None or first.status != Status.IMPORTED or last.status == Status.ABSENT:
            continue
        # Of a building that was imported twice, the later import counts.
        if key not in lineages or lineages[key].imported[0].revision < first.revision:
            lineages[key] = _Lineage()
        unedited = [change.item for change in history if change.item.status == Status.IMPORTED]
        lineages[key].imported.append(first)
        lineages[key].shown.append(unedited[-1])
    others: list[Item] = []
    for item in labels.buildings:
        key = _key_of(item.attributes, extract)
        (lineages[key].now if key and key in lineages else others).append(item)
    return lineages, others


def _offset(lineages: dict[Key, _Lineage]) -> np.ndarray:
    if not lineages:
        return np.zeros(2)
    shown = shapely.bounds([each.shown[0].outline for each in lineages.values()])
    imported = shapely.bounds([each.imported[0].outline for each in lineages.values()])
    return np.median((shown - imported)[:, :2], axis=0)


def _after_taking_over(lineages: dict[Key, _Lineage], new: list[Item]) -> list[Item]:
    """Give a deleted building's id to the new one on its roof. Returns those that stay new."""
    gone = [lineage for lineage in lineages.values() if not lineage.now]
    roofs = np.fromiter((_whole(lineage.shown) for lineage in gone), object)
    old, fresh, shared = overlaps(roofs, outlines_of(new), MOST_SHARED)
    taken = set()
    for pair in np.argsort(-shared):
        lineage, item = gone[old[pair]], new[fresh[pair]]
        if not lineage.now and item.id not in taken:
            taken.add(item.id)
            tags = json.dumps(lineage.imported[0].attributes | item.attributes)
            lineage.now = [replace(item, tags=tags)]
    return [item for item in new if item.id not in taken]


def _whole(parts: list[Item]) -> shapely.Geometry:
    return parts[0].outline if len(parts) == 1 else shapely.union_all(outlines_of(parts))


def _is_within(parts: list[Item], area: shapely.Geometry | None) -> bool:
    return area is None or area.intersects(_whole(parts).centroid)


def _is_reshaped(lineage: _Lineage) -> bool:
    return {item.outline for item in lineage.now} != {item.outline for item in lineage.shown}


def _same_outline(first: shapely.Geometry, second: shapely.Geometry) -> bool:
    return first.hausdorff_distance(second) < _SAME_OUTLINE_METRES


def _edit_of(key: Key, lineage: _Lineage, ground: Ground) -> BuildingEdit | str | None:
    """What to write, or why that cannot be done, or None if there is nothing to do."""
    before, reshaped = lineage.imported[0], _is_reshaped(lineage)
    if not reshaped and all(item.tags == before.tags for item in lineage.now):
        return None
    if key not in ground.buildings:
        # A way that has gained a courtyard is now a ring of a relation.
        key = next((k for k in ground.extract.parents.get(key, ()) if k in ground.buildings), key)
    if key not in ground.buildings:
        return (
            "OpenStreetMap no longer has it, or it reaches beyond the extract"
            if lineage.now
            else None
        )
    theirs, outline = ground.buildings[key], None
    if reshaped:
        outline = ground.from_pixels(_whole(lineage.now)) if lineage.now else shapely.Polygon()
        if _same_outline(outline, theirs):
            outline = None
        elif not _same_outline(ground.from_imported(_whole(lineage.imported)), theirs):
            return "its outline in OpenStreetMap is not the one that was imported"
    their_tags = ground.extract.elements[key].tags
    # Only a live import has all the tags; a file's reader may have dropped some.
    is_live = before.attributes.get("osm_id") == str(key)
    if not lineage.now and is_live and _tag_changes(before.attributes, their_tags):
        return "it has been tagged in OpenStreetMap since the import"
    tags = dict(their_tags)
    for item in lineage.now:
        for name, (old, wanted) in _tag_changes(before.attributes, item.attributes).items():
            if their_tags.get(name, "") not in (old, wanted):
                return f"OpenStreetMap has another value for {name}"
            tags[name] = wanted or ("yes" if name == "building" else "")
    edit = BuildingEdit(key, outline, {name: value for name, value in tags.items() if value})
    if outline is None and edit.tags == their_tags:
        return None
    return obstacle(edit, ground) or edit


def _tag_changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """Each changed tag's old and new value. An empty one is no tag."""
    values = {
        name: (tag_text(before.get(name, "")), tag_text(after.get(name, "")))
        for name, value in (before | after).items()
        if is_for_osm(name, value)
    }
    return {name: (old, new) for name, (old, new) in values.items() if old != new}


def _without_half_edits(
    edits: list[BuildingEdit], held_back: np.ndarray, ground: Ground, left_out: list[str]
) -> list[BuildingEdit]:
    """A building that was merged into one that is held back must not be deleted."""
    deletions = [edit for edit in edits if edit.outline is not None and edit.outline.is_empty]
    roofs = np.fromiter((ground.buildings[edit.key] for edit in deletions if edit.key), object)
    kept = {deletions[index].key for index in overlaps(roofs, held_back, MOST_SHARED)[0]}
    left_out += [f"{key} is left as it is: it was merged into one that is left." for key in kept]
    return [edit for edit in edits if edit.key not in kept]


def _additions(
    scene: Scene, new: list[Item], credit: str, edits: list[BuildingEdit], ground: Ground
) -> list[BuildingEdit]:
    """Those of `new` that lie on none of OpenStreetMap's buildings, as `edits` leave them."""
    redrawn = {edit.key: edit.outline for edit in edits if edit.outline is not None}
    mapped = np.fromiter((redrawn.get(k, each) for k, each in ground.buildings.items()), object)
    outlines = ground.from_pixels(outlines_of(new))
    there = set(overlaps(outlines, mapped, MOST_SHARED)[0].tolist())
    truncated = layer_of_items(scene, new, credit).truncated()
    return [
        BuildingEdit(None, outlines[n], new_building_tags(item.attributes, credit, truncated[n]))
        for n, item in enumerate(new)
        if n not in there
    ]
