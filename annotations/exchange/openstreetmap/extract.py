"""OpenStreetMap's nodes, ways and relations on some ground, from Overpass or an .osm file."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.layer import MOST_BYTES
from rooftrace.annotations.exchange.formats.registry import naming_faults
from rooftrace.engine.runtime.errors import RooftraceError

KINDS = ("node", "way", "relation")
_RING_ROLES = ("outer", "inner")
#: Their files hold everything that uses a node within the bounds. A filtered extract does not.
_COMPLETE_GENERATORS = ("cgimap", "josm", "openstreetmap server")


class Key(NamedTuple):
    """Names an element. A new one has a negative id."""

    kind: str
    id: int

    def __str__(self) -> str:
        return f"{self.kind}/{self.id}"


@dataclass(frozen=True)
class Element:
    """A node, a way or a relation."""

    key: Key
    #: None until OpenStreetMap has it.
    version: int | None = None
    tags: dict[str, str] = field(default_factory=dict)
    #: A node's longitude and latitude.
    place: tuple[float, float] = (0.0, 0.0)
    #: A way's nodes, with empty roles, or a relation's members.
    members: tuple[tuple[Key, str], ...] = ()

    @property
    def parts(self) -> list[Key]:
        """`members` without their roles."""
        return [key for key, _ in self.members]


@dataclass(frozen=True)
class Extract:
    """Elements by key. Of the nodes in `known`, it holds everything that uses them."""

    elements: dict[Key, Element]
    known: frozenset[Key]
    #: The ground that a file says it covers, in longitude and latitude.
    bounds: shapely.Geometry | None = None

    @cached_property
    def parents(self) -> dict[Key, set[Key]]:
        """The ways and relations that use each element."""
        parents = defaultdict(set)
        for element in self.elements.values():
            for part in element.parts:
                parents[part].add(element.key)
        return parents

    @cached_property
    def buildings(self) -> dict[Key, shapely.Geometry]:
        """The outline, in longitude and latitude, of each building that is here whole."""
        outlines = {
            key: self._outline(element)
            for key, element in self.elements.items()
            if key.kind != "node" and element.tags.get("building", "no") != "no"
        }
        return {key: outline for key, outline in outlines.items() if outline}

    def ways_of(self, building: Key) -> tuple[tuple[Key, str], ...]:
        """A building's rings, each with the role "outer" or "inner"."""
        if building.kind == "way":
            return ((building, "outer"),)
        members = self.elements[building].members
        return tuple((k, role) for k, role in members if k.kind == "way" and role in _RING_ROLES)

    def _outline(self, building: Element) -> shapely.Geometry | None:
        lines = []
        for key, _ in self.ways_of(building.key):
            nodes = self.elements[key].parts if key in self.elements else []
            if len(nodes) < 2 or not all(node in self.elements for node in nodes):
                return None
            lines.append(shapely.LineString([self.elements[node].place for node in nodes]))
        return shapely.build_area(shapely.union_all(lines))


def from_overpass(answer: list[dict[str, Any]]) -> Extract:
    """From `Overpass.objects`, which brings all that uses each of its nodes."""
    elements = {}
    for each in answer:
        key = Key(each["type"], each["id"])
        members = [(Key("node", node), "") for node in each.get("nodes", [])]
        members += [(Key(m["type"], m["ref"]), m["role"]) for m in each.get("members", [])]
        place = each.get("lon", 0.0), each.get("lat", 0.0)
        elements[key] = Element(key, each.get("version"), each.get("tags", {}), place, (*members,))
    if not all(element.version for element in elements.values()):
        raise RooftraceError("This Overpass server gives no versions. Name another, or use a file.")
    return Extract(elements, frozenset(key for key in elements if key.kind == "node"))


def read_extract(path: Path) -> Extract:
    """An .osm file as OpenStreetMap has it, with no edits of its own."""
    if path.stat().st_size > MOST_BYTES / 4:
        raise RooftraceError(f"{path.name} is larger than 256 MB. Cut it to the scene's area.")
    with naming_faults(path):
        root = ElementTree.parse(path).getroot()
        entries = [entry for entry in root if entry.tag in KINDS]
        if root.tag != "osm":
            raise RooftraceError(f"{path.name} is no .osm file.")
        if any("action" in entry.attrib or not entry.get("version") for entry in entries):
            raise RooftraceError(
                f"{path.name} holds edits, or lacks versions. Download the area afresh."
            )
        elements = {element.key: element for element in map(_element, entries)}
        edges = ("minlon", "minlat", "maxlon", "maxlat")
        boxes = [shapely.box(*(float(b.attrib[e]) for e in edges)) for b in root.findall("bounds")]
    bounds = shapely.union_all(boxes) if boxes else None
    generator = root.get("generator", "").lower().removeprefix("openstreetmap-")
    if bounds is None or not generator.startswith(_COMPLETE_GENERATORS):
        return Extract(elements, frozenset(), bounds)
    nodes = [key for key in elements if key.kind == "node"]
    places = np.reshape([elements[key].place for key in nodes], (-1, 2))
    return Extract(
        elements, frozenset(compress(nodes, shapely.contains_xy(bounds, places))), bounds
    )


def _element(entry: ElementTree.Element) -> Element:
    members = [(Key("node", int(node.attrib["ref"])), "") for node in entry.findall("nd")]
    members += [
        (Key(member.attrib["type"], int(member.attrib["ref"])), member.get("role", ""))
        for member in entry.findall("member")
    ]
    return Element(
        Key(entry.tag, int(entry.attrib["id"])),
        int(entry.attrib["version"]),
        {tag.attrib["k"]: tag.attrib["v"] for tag in entry.findall("tag")},
        (float(entry.get("lon", 0)), float(entry.get("lat", 0))),
        tuple(members),
    )
