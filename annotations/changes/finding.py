"""Running a comparison. The command line, Python and the app all come through here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import shapely

from rooftrace.annotations.exchange.zones import centred_in
from rooftrace.engine.changes.aligned import Aligned
from rooftrace.engine.changes.verdicts import Verdicts
from rooftrace.engine.imagery.scene import Scene

if TYPE_CHECKING:
    from rooftrace.engine.detection.detector import Detector


def find_changes(
    before: np.ndarray | Aligned,
    after: Scene,
    detector: Detector,
    area: shapely.Geometry | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Verdicts:
    """What changed since a register's (N,) outlines, or since earlier imagery.

    The outlines, the `area` of interest and the result are in the pixels of `after`.
    """
    # Only now, since they load PyTorch.
    from rooftrace.engine.changes.judging import compare_dates, compare_register
    from rooftrace.engine.changes.survey import survey

    if isinstance(before, Aligned):
        then = survey(detector, before, area, lambda share: on_progress(share / 2))
        now = survey(detector, after, area, lambda share: on_progress(0.5 + share / 2))
        verdicts = compare_dates(then, now)
    else:
        verdicts = compare_register(before, survey(detector, after, area, on_progress))
    return verdicts if area is None else verdicts[centred_in(verdicts.outlines, area)]
