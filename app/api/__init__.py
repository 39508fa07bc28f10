"""The Python API. The command line calls the same functions."""

from rooftrace.app.api.comparison import Changes, changes, totals
from rooftrace.app.api.detection import Detection, detect
from rooftrace.app.api.evaluation import evaluate
from rooftrace.app.api.training import train
from rooftrace.engine.runtime.errors import RooftraceError

__all__ = [
    "Changes",
    "Detection",
    "RooftraceError",
    "changes",
    "detect",
    "evaluate",
    "totals",
    "train",
]
