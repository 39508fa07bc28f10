"""Writing buildings' new outlines and tags as edits of nodes, ways and relations."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from rooftrace.annotations.exchange.openstreetmap.changeset import Changeset
from rooftrace.annotations.exchange.openstreetmap.extract import Element, Extract, Key
from rooftrace.annotations.exchange.openstreetmap.ground import Ground
from rooftrace.annotations.exchange.openstreetmap.noding import Noder

#: A wall that moves less than this still passes through its entrance.
_MOST_BEND_METRES = 0.5
#: A node that would have to go further is another corner.
_MOST_MOVE_METRES = 5


@dataclass(frozen=True)
class BuildingEdit:
    """What one building should become. `key` is None for a new one.

    `outline` is in the metres of `Ground`. None keeps the outline, and an empty one deletes.
    """

    key: Key | None
    outline: shapely.Geometry | None
    tags: dict[str, str]


def obstacle(edit: BuildingEdit, ground: Ground) -> str | None:
    """Why an outline cannot be rewritten without harm to something else, if so."""
    if edit.key is None or edit.outline is None:
        return None
    extract = ground.extract
    stays_one_way = edit.key.kind == "way" and len(_rings(edit.outline)) == 1
    keeps_its_id = stays_one_way or (edit.key.kind == "relation" and not edit.outline.is_empty)
    if extract.parents.get(edit.key) and not keeps_its_id:
        return "it is part of a relation"
    for way, _ in extract.ways_of(edit.key):
        element = extract.elements[way]
        is_shared = element.tags or extract.parents[way] != {edit.key}
        if way != edit.key and (is_shared or element.parts[0] != element.parts[-1]):
            return "its rings are shared with something else, or made of several ways"
    if not edit.outline.is_empty:
        for node in _anchors(extract, edit.key):
            point = shapely.Point(ground.nodes[node])
            if edit.outline.boundary.distance(point) > _MOST_BEND_METRES:
                return "its wall would leave an entrance, or something else that is joined to it"
    return None


def rewrite(edits: list[BuildingEdit], ground: Ground) -> Changeset:
    """The changes that `edits` call for. None of them may have an `obstacle`."""
    extract, changeset = ground.extract, Changeset(ground.extract)
    redrawn = {edit.key for edit in edits if edit.outline is not None}
    untouched = [key for key in ground.buildings if key not in redrawn]
    outlines = np.fromiter((ground.buildings[key] for key in untouched), object)
    noder = Noder(ground.nodes, outlines, lambda: changeset.new_key("node"))
    staying = {node for key in untouched for node in _nodes(extract, key)}
    rings = [_rings(edit.outline) for edit in edits]
    noded = iter(noder.rings([ring for each in rings for ring, _ in each], staying))
    for edit, own in zip(edits, rings, strict=True):
        ways = [(next(noded), role) for _, role in own]
        ways = [(nodes, role) for nodes, role in ways if len(nodes) > 2]
        if edit.key is None:
            _write_building(changeset, None, ways, edit.tags)
        elif edit.outline is None:
            changeset.write(replace(extract.elements[edit.key], tags=edit.tags))
        else:
            _keep_anchors(noder, _anchors(extract, edit.key), [nodes for nodes, _ in ways])
            _write_building(changeset, edit.key, ways, edit.tags)
    _settle_nodes(changeset, noder.positions, ground)
    return changeset


def _rings(outline: shapely.Geometry | None) -> list[tuple[shapely.LinearRing, str]]:
    rings = []
    for part in shapely.get_parts(outline):
        if not part.is_empty:
            rings += [(part.exterior, "outer"), *((ring, "inner") for ring in part.interiors)]
    return rings


def _nodes(extract: Extract, building: Key) -> list[Key]:
    ways = [extract.elements[way] for way, _ in extract.ways_of(building)]
    return list(dict.fromkeys(node for way in ways for node in way.parts))


def _anchors(extract: Extract, building: Key) -> list[Key]:
    """The building's nodes that have tags, or that join it to something other than a building."""

    def is_building(key: Key) -> bool:
        owners = [key, *extract.parents.get(key, ())]
        return any("building" in extract.elements[owner].tags for owner in owners)

    return [
        node
        for node in _nodes(extract, building)
        if extract.elements[node].tags or not all(map(is_building, extract.parents[node]))
    ]


def _keep_anchors(noder: Noder, anchors: list[Key], rings: list[list[Key]]) -> None:
    for node in anchors:
        if rings and not any(node in ring for ring in rings):
            lines = [shapely.LinearRing([noder.positions[key] for key in ring]) for ring in rings]
            nearest = shapely.distance(lines, shapely.Point(noder.positions[node])).argmin()
            noder.insert(rings[nearest], node)


def _write_building(
    changeset: Changeset, key: Key | None, rings: list[tuple[list[Key], str]], tags: dict[str, str]
) -> None:
    """Each ring takes over the old way of its role with which it shares most nodes."""
    extract = changeset.extract
    spare = dict(extract.ways_of(key)) if key else {}
    was_relation = key is not None and key.kind == "relation"
    is_relation = bool(rings) and (was_relation or len(rings) > 1)
    members = []
    for nodes, role in rings:
        same_role = [extract.elements[way] for way in spare if spare[way] == role]
        old = max(same_role, key=lambda way: len(set(way.parts) & set(nodes)), default=None)
        way = old or Element(changeset.new_key("way"))
        spare.pop(way.key, None)
        changed = replace(way, tags={} if is_relation else tags)
        if not _same_ring(nodes, way.parts[:-1]):
            changed = replace(changed, members=tuple((node, "") for node in [*nodes, nodes[0]]))
        if changed != way:
            changeset.write(changed)
        members.append((way.key, role))
    changeset.deleted.update(spare)
    if key and was_relation and not rings:
        changeset.deleted.add(key)
    elif key and was_relation:
        relation, old_rings = extract.elements[key], extract.ways_of(key)
        others = [member for member in relation.members if member not in old_rings]
        changeset.write(replace(relation, tags=tags, members=(*members, *others)))
    elif is_relation:
        tags = {"type": "multipolygon"} | tags
        changeset.write(Element(changeset.new_key("relation"), None, tags, members=(*members,)))


def _same_ring(first: list[Key], second: list[Key]) -> bool:
    def walls(ring: list[Key]) -> set[frozenset[Key]]:
        return set(map(frozenset, zip(ring, ring[1:] + ring[:1], strict=True)))

    return walls(first) == walls(second)


def _settle_nodes(changeset: Changeset, positions: dict[Key, np.ndarray], ground: Ground) -> None:
    """Write the new nodes. One that nothing needs any longer moves to a new corner, or goes."""
    extract = changeset.extract
    ways = [way for way in changeset.written.values() if way.key.kind == "way"]
    used = {node for way in ways for node in way.parts}
    rewritten = {key for key in (*changeset.written, *changeset.deleted) if key.kind == "way"}
    freed = {
        node
        for way in rewritten & extract.elements.keys()
        for node in extract.elements[way].parts
        if node not in used
        and node in extract.known
        and not extract.elements[node].tags
        and extract.parents[node] <= rewritten
    }
    moved: dict[Key, Key] = {}
    for way in ways:
        before = extract.elements[way.key].parts if way.version else []
        pairs = [(old, new) for old in set(before) & freed for new in way.parts if new.id < 0]
        steps = [(np.hypot(*(positions[old] - positions[new])), old, new) for old, new in pairs]
        for metres, old, new in sorted(steps):
            if metres < _MOST_MOVE_METRES and old in freed and new not in moved:
                moved[new] = old
                freed.remove(old)
    changeset.deleted |= freed
    for way in ways:
        members = tuple((moved.get(node, node), "") for node in way.parts)
        changeset.write(replace(way, members=members))
    new_nodes = sorted(node for node in used if node.id < 0)
    places = ground.to_places(np.reshape([positions[node] for node in new_nodes], (-1, 2)))
    for node, (longitude, latitude) in zip(new_nodes, places.tolist(), strict=True):
        element = extract.elements[moved[node]] if node in moved else Element(node)
        changeset.write(replace(element, place=(longitude, latitude)))
