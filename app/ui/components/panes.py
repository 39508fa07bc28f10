"""What each of Compare's panes holds. The geometry is kept, so that a new threshold is quick."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from rooftrace.annotations.editing.adopting import reference_suggestions
from rooftrace.annotations.editing.suggestions import Suggestions, settled
from rooftrace.annotations.models.cache import Prediction
from rooftrace.annotations.store.labels import Labels
from rooftrace.annotations.store.references import Reference
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui.components.model_pickers import Source
from rooftrace.app.web.served import publish_shapes
from rooftrace.engine.evaluation import overlay
from rooftrace.engine.evaluation.matching import Comparison, Matcher
from rooftrace.engine.evaluation.outline_quality import outline_figures, tally_outlines
from rooftrace.engine.imagery.scene import Scene

# The browser may share this machine, and needs its cores to paint the buildings first.
_SECONDS_TO_PAINT = 3
_background = ThreadPoolExecutor(1)


@dataclass(frozen=True, eq=False)
class Pane:
    """One model's result at one threshold."""

    scene: Scene
    prediction: Prediction
    #: Boolean over the prediction's shapes: those that reach the threshold.
    shown: np.ndarray
    labels: Labels
    comparison: Comparison
    verdicts: overlay.Verdicts
    #: Whether both panes' models have finished, without which they cannot agree or differ.
    is_compared: bool

    def outline_figures(self) -> dict[str, float | None]:
        """Corners, overlaps and large roofs, as `evaluate` gives them."""
        tally = tally_outlines(self.comparison, self.scene.frame, self.scene.pixel_size)
        return outline_figures(tally, self.labels.outlines)

    def for_browser(self) -> dict[str, str | bool]:
        """The address of the shapes, and a verdict's letter for each found and each true one."""
        letters = np.full(len(self.shown), overlay.HIDDEN)
        letters[self.shown] = self.verdicts.found
        return {
            "shapes": publish_prediction(self.prediction),
            "finished": self.prediction.seconds is not None,
            "found": letters.tobytes().decode("utf-32"),
            "truth": self.verdicts.truth.tobytes().decode("utf-32"),
        }


class PanePair:
    """Two models' predictions for one scene, each matched with its labels and with the other."""

    def __init__(self, scene: Scene, labels: Labels, *predictions: Prediction) -> None:
        self.scene, self.labels, self._predictions = scene, labels, predictions
        with ThreadPoolExecutor(2) as pool:  # GEOS lets both run at once.
            list(pool.map(partial(_matcher, scene, labels), set(predictions)))
        self._matchers = [_matcher(scene, labels, each) for each in predictions]
        self._comparisons = [lru_cache(1)(matcher.at) for matcher in self._matchers]
        self._finished = all(each.seconds is not None for each in predictions)

    def panes(self, left: float, right: float) -> tuple[Pane, Pane]:
        """Both panes, at these thresholds."""
        return self._pane(0, left, right), self._pane(1, right, left)

    def score_pixels_ahead(self) -> None:
        """On a city it takes seconds, which a user who switches layer would wait for."""
        if self._finished and not self.labels.complete.is_empty:
            _background.submit(self._score_pixels, time.monotonic() + _SECONDS_TO_PAINT)

    def _score_pixels(self, not_before: float) -> None:
        time.sleep(max(not_before - time.monotonic(), 0))
        for matcher in self._matchers:
            _ = matcher.at(1).pixels

    def _pane(self, side: int, threshold: float, other_threshold: float) -> Pane:
        prediction, comparison = self._predictions[side], self._comparisons[side](threshold)
        ours, theirs = self._matchers[side], self._matchers[1 - side]
        shown = prediction.found.scores >= threshold
        disputed: np.ndarray | bool = False
        if self._finished:
            disputed = _dispute(ours, theirs).at(threshold, other_threshold)
            disputed &= ~_settled(ours, self.labels)[shown]
        verdicts = overlay.Verdicts.of(comparison, disputed)
        if prediction.seconds is None:
            # A roof that the model has not reached yet is not missed.
            verdicts.truth[:] = overlay.HIDDEN
        return Pane(
            self.scene, prediction, shown, self.labels, comparison, verdicts, self._finished
        )


def publish_prediction(prediction: Prediction) -> str:
    """The address of all its shapes, whatever their scores."""
    return publish_shapes(prediction.key, prediction.found.outlines)


def prediction_of(workspace: Workspace, record: SceneRecord, source: Source) -> Prediction:
    """What a model has found so far, or a reference layer's shapes as if a model had."""
    if isinstance(source, Reference):
        frame = workspace.scenes.open(record).frame
        return _as_prediction(reference_suggestions(workspace.references, source, frame))
    return workspace.predictions.so_far(record, source)


@lru_cache(4)
def _as_prediction(shapes: Suggestions) -> Prediction:
    return Prediction(shapes.key, shapes.found, seconds=0.0)


@lru_cache(4)
def _matcher(scene: Scene, labels: Labels, prediction: Prediction) -> Matcher:
    return Matcher(
        prediction.found, labels.outlines, scene.frame, scene.pixel_area, labels.complete
    )


@lru_cache(4)
def _settled(matcher: Matcher, labels: Labels) -> np.ndarray:
    """Boolean over the found shapes: those on which people have had their say."""
    judged = matcher.inside.copy()
    judged[~matcher.inside] = settled(matcher.found[~matcher.inside], labels)
    return judged


_dispute = lru_cache(4)(overlay.Dispute)
