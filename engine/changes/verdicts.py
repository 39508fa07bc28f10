"""The result of a comparison: one verdict for each building."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from enum import StrEnum

import numpy as np
import shapely

from rooftrace.engine.outlines.buildings import Buildings


class Change(StrEnum):
    """What happened to a building. The values are stored and exported, so they never change."""

    NEW = "new"
    DEMOLISHED = "demolished"
    EXTENDED = "extended"
    UNCHANGED = "unchanged"
    #: The imagery does not show the ground, or the evidence points neither way.
    UNCLEAR = "unclear"


#: The verdicts that say something happened.
CHANGED = (Change.NEW, Change.DEMOLISHED, Change.EXTENDED)
#: The colour of each verdict, wherever it is drawn. They differ to colour-blind eyes too.
COLOURS = {
    "new": "#22d3ee",
    "demolished": "#f43f5e",
    "extended": "#facc15",
    "unchanged": "#d4d4d8",
    "unclear": "#a78bfa",
}
#: In `Verdicts.sources`, for a building that the register lacks.
UNREGISTERED = -1


@dataclass(frozen=True)
class Verdicts:
    """Each array is (N,). Shapes and areas are in the later imagery's pixels."""

    #: Strings: values of `Change`.
    changes: np.ndarray
    #: In 0-1: how sure the verdict is. For an unclear one, how likely a change is, or NaN.
    confidences: np.ndarray
    #: Where the building stood, moved onto the later imagery. Empty if it was not there.
    before: np.ndarray
    #: Where it stands now. Empty if it is gone, or if nobody can tell.
    after: np.ndarray
    #: Each building's index in the register, or `UNREGISTERED`.
    sources: np.ndarray

    @classmethod
    def join(cls, parts: Iterable[Verdicts]) -> Verdicts:
        """One or more parts, in order."""
        columns = zip(*(part._columns() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @classmethod
    def from_bytes(cls, content: bytes) -> Verdicts:
        """The reverse of `to_bytes`."""
        saved = np.load(io.BytesIO(content))
        before, after = (Buildings.from_bytes(saved[n].tobytes()) for n in ("before", "after"))
        changes = saved["changes"].astype(object)
        return cls(changes, saved["confidences"], before.outlines, after.outlines, saved["sources"])

    def to_bytes(self) -> bytes:
        """An .npz file, which loses nothing."""
        file = io.BytesIO()
        np.savez_compressed(
            file,
            changes=self.changes.astype(str),
            confidences=self.confidences,
            before=np.frombuffer(Buildings.of(self.before).to_bytes(), np.uint8),
            after=np.frombuffer(Buildings.of(self.after).to_bytes(), np.uint8),
            sources=self.sources,
        )
        return file.getvalue()

    def __len__(self) -> int:
        return len(self.changes)

    def __getitem__(self, selection: np.ndarray | list[int]) -> Verdicts:
        return Verdicts(*(column[selection] for column in self._columns()))

    @property
    def outlines(self) -> np.ndarray:
        """(N,) each building's present outline, or else its old one."""
        return np.where(shapely.is_empty(self.after), self.before, self.after)

    def counts(self) -> dict[str, int]:
        """How many buildings have each verdict."""
        return {change.value: int((self.changes == change).sum()) for change in Change}

    def surest_first(self) -> np.ndarray:
        """The indices of the new, demolished and extended buildings."""
        changed = np.flatnonzero(np.isin(self.changes, CHANGED))
        return changed[np.argsort(-self.confidences[changed], kind="stable")]

    def scaled(self, scale: np.ndarray) -> Verdicts:
        """With every point multiplied by the (2,) x, y `scale`."""
        before, after = (
            shapely.transform(shapes, lambda points: points * scale)
            for shapes in (self.before, self.after)
        )
        return replace(self, before=before, after=after)

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]
