"""Comparisons in a workspace: what a scene can be compared with, and runs in the background."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
import shapely

from rooftrace.annotations.changes.finding import find_changes
from rooftrace.annotations.changes.result import SceneChanges
from rooftrace.annotations.models.detectors import load_detector
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.comparisons import ComparisonRecord, ComparisonStore, Decision
from rooftrace.annotations.store.references import Reference, ReferenceStore
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.store.scenes import SceneStore
from rooftrace.engine.changes.aligned import Aligned, same_proportions
from rooftrace.engine.runtime.errors import RooftraceError

#: What a scene is compared with.
Before = Reference | SceneRecord


@dataclass
class ComparisonRun:
    """A comparison under way. Others may read it, and set `cancelled`."""

    share: float = 0.0
    cancelled: bool = False
    #: Why it ended without a result, if it did.
    error: str | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def do(self, work: Callable[[], object]) -> None:
        """Call `work` in this thread. A failure goes to `error`."""
        try:
            work()
        except RooftraceError as error:
            self.error = str(error)
        except Exception as error:
            logging.exception("A comparison failed")
            self.error = f"The comparison failed ({error!r})."
        finally:
            self.ended.set()

    def report(self, share: float) -> None:
        """Note the share that is done, or end the run if it was cancelled."""
        if self.cancelled:
            raise RooftraceError("The comparison was stopped.")
        self.share = share


class Comparisons:
    """Starts comparisons, and puts the stored ones together again."""

    def __init__(
        self, scenes: SceneStore, references: ReferenceStore, store: ComparisonStore
    ) -> None:
        self._scenes, self._references, self.store = scenes, references, store
        #: A stored comparison's verdicts. The last few stay in memory.
        self.verdicts = lru_cache(4)(store.verdicts)
        self._runs: dict[tuple[str, str], ComparisonRun] = {}
        self._lock = threading.Lock()

    def choices(self, record: SceneRecord) -> list[Before]:
        """The scene's reference layers, and then the other scenes that may show its ground."""
        others = [each for each in self._scenes.all() if each.id != record.id]
        return [*self._references.on(record), *(o for o in others if _may_overlap(record, o))]

    def run_of(self, record: SceneRecord, before: Before) -> ComparisonRun | None:
        """The last run that this process started for the two, if any."""
        return self._runs.get((record.id, before.id))

    def start(self, record: SceneRecord, before: Before, version: Version, device: str) -> None:
        """Compare the two in a thread of its own, unless that is under way."""
        with self._lock:
            if (run := self.run_of(record, before)) and not run.ended.is_set():
                return
            run = self._runs[record.id, before.id] = ComparisonRun()
        work = partial(self._compare, record, before, version, device, run)
        threading.Thread(target=run.do, args=(work,), daemon=True).start()

    def decide(
        self, comparison: ComparisonRecord, decisions: dict[int, Decision | None], author: str
    ) -> None:
        """Store decisions on changes, by the verdicts' indices. None leaves one open again."""
        if not np.isin(list(decisions), self.verdicts(comparison).surest_first()).all():
            raise RooftraceError("That is no change of this comparison, so nothing was stored.")
        self.store.decide(comparison, decisions, author)

    def earlier_imagery(self, comparison: ComparisonRecord) -> Aligned | None:
        """None if the scene was compared with a reference layer."""
        record = self._scenes.get(comparison.scene)
        if self._references.find(record, comparison.before):
            return None
        return self._aligned(record, self._scenes.get(comparison.before))

    def result(self, comparison: ComparisonRecord) -> SceneChanges:
        """With the decisions as they now stand."""
        record = self._scenes.get(comparison.scene)
        reference = self._references.find(record, comparison.before)
        before = reference or self._scenes.get(comparison.before)
        return SceneChanges(
            self._scenes.open(record),
            self.verdicts(comparison),
            self._references.shapes(reference)[1] if reference else np.empty(0, object),
            self.earlier_imagery(comparison),
            self.store.decisions(comparison),
            f"{record.credit} {'' if before.credit in record.credit else before.credit}".strip(),
        )

    def _aligned(self, record: SceneRecord, earlier: SceneRecord) -> Aligned:
        return Aligned(self._scenes.display(earlier), self._scenes.open(record))

    def _compare(
        self, record: SceneRecord, before: Before, version: Version, device: str, run: ComparisonRun
    ) -> ComparisonRecord:
        source: np.ndarray | Aligned
        if isinstance(before, Reference):
            source = self._references.shapes(before)[0].outlines
        else:
            source = self._aligned(record, before)
            source.check()
        detector = load_detector(version.path, device)
        verdicts = find_changes(source, self._scenes.open(record), detector, None, run.report)
        return self.store.add(record.id, before.id, version.name, verdicts)


def _may_overlap(first: SceneRecord, second: SceneRecord) -> bool:
    """Two pictures with no place on Earth may, if they have the same proportions."""
    if first.footprint and second.footprint:
        return shapely.Polygon(first.footprint).intersects(shapely.Polygon(second.footprint))
    return (
        not first.footprint and not second.footprint and same_proportions(first.size, second.size)
    )
