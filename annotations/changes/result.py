"""A comparison's verdicts, with all that it takes to show and to export them."""

import json
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.columns import unused_column_name
from rooftrace.annotations.exchange.formats.layer import Layer
from rooftrace.annotations.store.comparisons import Decided, Decision
from rooftrace.annotations.store.labels import Status
from rooftrace.engine.changes.aligned import Aligned
from rooftrace.engine.changes.verdicts import UNREGISTERED, Change, Verdicts
from rooftrace.engine.imagery.scene import Scene

#: Goes before a register's column that has the name of one of ours.
_REGISTER_PREFIX = "register_"


@dataclass(frozen=True)
class SceneChanges:
    """What changed on `scene`, since a register or since `earlier` imagery."""

    scene: Scene
    #: In the scene's pixels.
    verdicts: Verdicts
    #: The attributes, as JSON or None, of each shape of the register.
    register_tags: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    earlier: Aligned | None = None
    #: By the verdict's index. None where nobody can have reviewed it.
    decisions: dict[int, Decided] | None = None
    credit: str = ""

    def reviewed(self) -> Verdicts:
        """The verdicts, without the changes that people have dismissed.

        Such a building is unchanged if it was there before, and else unclear.
        """
        decisions, verdicts = self.decisions or {}, self.verdicts
        dismissed = [n for n, each in decisions.items() if each.decision == Decision.DISMISSED]
        changes, after = verdicts.changes.copy(), verdicts.after.copy()
        confidences = verdicts.confidences.copy()
        for index in dismissed:
            was_there = not verdicts.before[index].is_empty
            changes[index] = (Change.UNCHANGED if was_there else Change.UNCLEAR).value
            after[index] = verdicts.before[index] if was_there else after[index]
            confidences[index] = np.nan
        return replace(verdicts, changes=changes, confidences=confidences, after=after)

    def layer(self) -> Layer:
        """Every building, with its verdict and the register's own attributes."""
        verdicts, count = self.reviewed(), len(self.verdicts)
        findings = {"change": verdicts.changes, "confidence": verdicts.confidences.round(3)}
        findings |= self.square_metres(verdicts) | self._decision_columns()
        registered = verdicts.sources != UNREGISTERED
        tags = _giving_way(self.tags_of(verdicts), findings)
        origins = np.where(registered, Status.IMPORTED.value, Status.SUGGESTED.value).astype(object)
        scores = np.full(count, np.nan)
        return Layer(
            self.scene, verdicts.outlines, scores, origins, tags, self.credit, findings=findings
        )

    def tags_of(self, verdicts: Verdicts) -> np.ndarray:
        """(N,) the register's attributes of each building, as JSON or None."""
        return np.append(self.register_tags, np.array([None]))[verdicts.sources]

    def square_metres(self, verdicts: Verdicts) -> dict[str, np.ndarray]:
        """(N,) areas: before, after, and of the outline. NaN is unknown."""
        pixel_areas = self.scene.pixel_areas_at(verdicts.outlines)
        before, after = shapely.area(verdicts.before), shapely.area(verdicts.after)
        unclear = verdicts.changes == Change.UNCLEAR
        areas = {
            "area_before_m2": np.where(unclear & (before == 0), np.nan, before),
            "area_after_m2": np.where(unclear & (after == 0), np.nan, after),
            "area_m2": shapely.area(verdicts.outlines),
        }
        return {name: (pixels * pixel_areas).round(2) for name, pixels in areas.items()}

    def _decision_columns(self) -> dict[str, np.ndarray]:
        if self.decisions is None:
            return {}
        rows = np.full((len(self.verdicts), 3), None)
        for index, decided in self.decisions.items():
            rows[index] = decided.decision.value, decided.author, decided.time
        columns = dict(zip(("decision", "decided_by", "decided_at"), rows.T, strict=True))
        return {"proposed": self.verdicts.changes} | columns


def _giving_way(tags: np.ndarray, ours: dict[str, np.ndarray]) -> np.ndarray:
    """The (N,) tags, with a prefix on each name that is one of `ours`: last year's `change`."""
    result = tags.copy()
    quoted = [f'"{name}"' for name in ours]
    for index, text in enumerate(tags):
        if text and any(map(text.lower().__contains__, quoted)):
            row = json.loads(text)
            used = {key.lower() for key in row}
            names = (
                unused_column_name(_REGISTER_PREFIX + key, used) if key.lower() in ours else key
                for key in row
            )
            result[index] = json.dumps(dict(zip(names, row.values(), strict=True)))
    return result
