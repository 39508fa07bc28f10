"""Edits of an extract, and the two files that hold them: JOSM's .osm, and osmChange."""

from dataclasses import dataclass, field
from xml.etree import ElementTree

from rooftrace.annotations.exchange.openstreetmap.extract import KINDS, Element, Extract, Key


@dataclass
class Changeset:
    """`written` are the new and the modified elements, as they should become."""

    extract: Extract
    written: dict[Key, Element] = field(default_factory=dict)
    deleted: set[Key] = field(default_factory=set)
    _last_id: int = 0

    def new_key(self, kind: str) -> Key:
        """One that no other new element has."""
        self._last_id -= 1
        return Key(kind, self._last_id)

    def write(self, element: Element) -> None:
        """Add or modify an element."""
        self.written[element.key] = element

    def current(self, key: Key) -> Element:
        """An element as the changes leave it."""
        return self.written.get(key) or self.extract.elements[key]

    def as_osm(self) -> bytes:
        """For JOSM. The unchanged parts of what changed come along, with no action."""
        root = ElementTree.Element("osm", version="0.6", generator="Rooftrace", upload="false")
        for key in _in_order(self._with_parts()):
            entry = _add_entry(root, self.current(key))
            if key in self.deleted:
                entry.set("action", "delete")
            elif key in self.written and key.id > 0:
                entry.set("action", "modify")
        return _as_bytes(root)

    def as_osmchange(self) -> bytes:
        """For the OpenStreetMap API and the tools that apply diffs."""
        root = ElementTree.Element("osmChange", version="0.6", generator="Rooftrace")
        blocks = {
            "create": _in_order({key for key in self.written if key.id < 0}),
            "modify": _in_order({key for key in self.written if key.id > 0}),
            # Nothing may go while something still uses it.
            "delete": _in_order(self.deleted)[::-1],
        }
        for action, keys in blocks.items():
            block = ElementTree.SubElement(root, action)
            for key in keys:
                _add_entry(block, self.current(key))
        return _as_bytes(root)

    def _with_parts(self) -> set[Key]:
        keys = set(self.written)
        for kind in ("relation", "way"):
            parts = {part for key in keys if key.kind == kind for part in self.current(key).parts}
            keys |= {part for part in parts if part in self.extract.elements}
        return keys | self.deleted


def _in_order(keys: set[Key]) -> list[Key]:
    return sorted(keys, key=lambda key: (KINDS.index(key.kind), key.id > 0, abs(key.id)))


def _add_entry(parent: ElementTree.Element, element: Element) -> ElementTree.Element:
    entry = ElementTree.SubElement(parent, element.key.kind, id=str(element.key.id))
    if element.version:
        entry.set("version", str(element.version))
    if element.key.kind == "node":
        entry.set("lat", f"{element.place[1]:.7f}")
        entry.set("lon", f"{element.place[0]:.7f}")
    for part, role in element.members:
        if element.key.kind == "way":
            ElementTree.SubElement(entry, "nd", ref=str(part.id))
        else:
            ElementTree.SubElement(entry, "member", type=part.kind, ref=str(part.id), role=role)
    for key, value in element.tags.items():
        ElementTree.SubElement(entry, "tag", k=key, v=value)
    return entry


def _as_bytes(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root, " ")
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True) + b"\n"
