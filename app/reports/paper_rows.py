"""The folder that `rooftrace papers` fills. Each model compared is a row, stored without weights.

predictions/NAME/PLACE/PICTURE.geojson   as `rooftrace evaluate --predictions` reads them
predictions/NAME/run.json                its threshold, its starting weights and its training
boxes/NAME/PLACE/PICTURE.geojson         what a region model's box branch gives
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rooftrace.engine.evaluation.scoring import Findings
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically

PREDICTIONS, BOXES, RUN = "predictions", "boxes", "run.json"


@dataclass(frozen=True)
class Row:
    """What is known of the model behind a folder of predictions."""

    #: Of another program's model, only the threshold counts.
    config: ModelConfig
    #: Its starting weights, in words.
    start: str
    #: As in a checkpoint: `steps`, `seconds` and `curve`.
    history: dict[str, Any]


def write_row(out: Path, name: str, row: Row) -> None:
    """Last of a row's files, since it marks the row as whole."""
    write_atomically(out / PREDICTIONS / name / RUN, json.dumps(asdict(row)).encode())


def read_rows(out: Path) -> dict[str, Row]:
    """Every whole row in the folder, by name."""
    rows = {}
    for path in sorted((out / PREDICTIONS).glob(f"*/{RUN}")):
        try:
            run = json.loads(path.read_bytes())
            rows[path.parent.name] = Row(ModelConfig(**run["config"]), run["start"], run["history"])
        except (ValueError, KeyError, TypeError) as error:
            raise RooftraceError(f"{path} is damaged ({error!r}). Delete its folder.") from error
    return rows


def write_findings(folder: Path, dataset: Path, findings: Findings) -> None:
    """A GeoJSON file for each picture of `dataset`, in that picture's pixels."""
    for sample, found in findings:
        outlines = shapely.transform(found.outlines, lambda xy: np.round(xy, 2))
        features = [
            {
                "type": "Feature",
                "geometry": json.loads(geometry),
                "properties": {"score": round(score, 5)},
            }
            for geometry, score in zip(
                shapely.to_geojson(outlines), found.scores.tolist(), strict=True
            )
        ]
        document = json.dumps({"type": "FeatureCollection", "features": features})
        path = folder / sample.path.relative_to(dataset).with_suffix(".geojson")
        write_atomically(path, document.encode())
