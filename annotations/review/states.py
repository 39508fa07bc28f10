"""Where each cell stands: to do, mapped, validated or sent back."""

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import numpy as np
import shapely

from rooftrace.annotations.editing.cells import CELL_PREFIX, Grid
from rooftrace.annotations.editing.validation import NOTE_PREFIX, mappers_of
from rooftrace.annotations.store.edit_log import EditLog
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of


class Stage(StrEnum):
    """A cell's place in the team's work."""

    TO_DO = "to do"
    MAPPED = "mapped"
    VALIDATED = "validated"
    SENT_BACK = "sent back"


@dataclass(frozen=True)
class CellState:
    """A cell's stage, who has marked it done, and who validated it or sent it back."""

    stage: Stage = Stage.TO_DO
    mappers: tuple[str, ...] = ()
    validator: str | None = None

    @property
    def needs_mapping(self) -> bool:
        """Whether "Next cell" may lead here."""
        return self.stage in (Stage.TO_DO, Stage.SENT_BACK)

    def may_be_checked_by(self, author: str) -> bool:
        """Whether it waits for a validator, and `author` can be that."""
        return self.stage == Stage.MAPPED and author not in self.mappers


def cell_states(grid: Grid, labels: Labels, log: EditLog) -> dict[int, CellState]:
    """The state of each cell that is past "to do". Callers share it, so none may change it."""
    return _cell_states(tuple(grid.xs), tuple(grid.ys), labels, log)


@lru_cache(4)  # Every open editor asks after every edit.
def _cell_states(
    xs: tuple[float, ...], ys: tuple[float, ...], labels: Labels, log: EditLog
) -> dict[int, CellState]:
    grid = Grid(np.array(xs), np.array(ys))
    marks = labels.having(Status.SENT_BACK) + labels.having(Status.DONE)
    done, validated = set(grid.done(labels)), validated_marks(labels)
    states = {}
    for cell, mark in zip(grid.cells_of(outlines_of(marks)).tolist(), marks, strict=True):
        mappers, validator = tuple(mappers_of(mark, log)), mark.attributes.get("validator")
        if mark.status == Status.SENT_BACK:
            states[cell] = CellState(Stage.SENT_BACK, mappers, validator)
        elif cell in done and mark in validated:
            states[cell] = CellState(Stage.VALIDATED, mappers, validator)
        elif cell in done:
            states[cell] = CellState(Stage.MAPPED, mappers)
    return states


@lru_cache(4)
def validated_marks(labels: Labels) -> frozenset[Item]:
    """The validated cells in which no building has changed since, by whatever means."""
    marks = [mark for mark in labels.having(Status.DONE) if "validator" in mark.attributes]
    if not marks:
        return frozenset()
    revisions = np.array([mark.revision for mark in marks])
    earliest = int(revisions.min())
    later = [
        item
        for item in labels.items.values()
        if item.revision > earliest
        and item.status != Status.COVERED
        and not item.id.startswith((CELL_PREFIX, NOTE_PREFIX))
    ]
    centres = shapely.centroid(outlines_of(later))
    shapes, cells = shapely.STRtree(outlines_of(marks)).query(centres, "intersects")
    changed_at = np.array([item.revision for item in later], int)
    changed = set(cells[changed_at[shapes] > revisions[cells]].tolist())
    return frozenset(mark for position, mark in enumerate(marks) if position not in changed)


def only_validated(labels: Labels) -> Labels:
    """The validated cells, with the buildings that reach into them, and nothing else."""
    marks = sorted(validated_marks(labels), key=lambda mark: mark.id)

    reaching = np.unique(labels.index.query(outlines_of(marks), "intersects")[1])
    kept = [*marks, *(labels.buildings[position] for position in reaching)]
    return Labels(labels.revision, {item.id: item for item in kept})
