"""Every figure on changes: planted in a register, between two dates, on a cadastre, and its speed.

    python -m benchmarks.changes SCORER CORPUS DATES [--tuning] [--model M] [--speed N]

SCORER is score_changes.py, CORPUS the labelled corpus and DATES the folder with before/, after/ and
truth/. `--tuning` takes the ground on which choices may be made: the validation tenth of train/ and
cadastre/train/, and pictures 1-13. Without it: test/, cadastre/test/ and pictures 14-26.
`--speed N` instead times a register of N buildings against detection alone, in CPU seconds.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from rooftrace.annotations.exchange.exporting import layer_of_found
from rooftrace.annotations.exchange.formats.registry import write_layer
from rooftrace.app import api
from rooftrace.engine.imagery.dataset import Sample, read_dataset, split_by_ground
from rooftrace.engine.imagery.geotiff import blocks, create_geotiff
from rooftrace.engine.imagery.practice import PLACE, generate_town, write_town
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.training.run import VALIDATION_SHARE

DATES_GSD = 0.447
_TOWN_SIDE = 1024


def run_scorer(scorer: Path, *arguments: object) -> str:
    """What the reference scorer prints."""
    command = [sys.executable, "-B", scorer, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def samples_of(corpus: Path, tuning: bool) -> tuple[Path, list[Sample]]:
    """The dataset's folder, and the samples of it to score."""
    folder = corpus / ("train" if tuning else "test")
    samples = read_dataset(folder)
    return folder, split_by_ground(samples, VALIDATION_SHARE)[1] if tuning else samples


def planted(scorer: Path, corpus: Path, tuning: bool, model: str, scratch: Path) -> str:
    """F1 of each kind of change that is planted in a register."""
    folder, samples = samples_of(corpus, tuning)
    run_scorer(scorer, "plant", folder, scratch)
    for sample in samples:
        name = sample.path.relative_to(folder).with_suffix(".geojson")
        found = api.changes(scratch / "before" / name, sample.path, model, gsd=sample.gsd)
        found.save(scratch / "found" / name)
        (scratch / "scored" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(scratch / "truth" / name, scratch / "scored" / name)
    return run_scorer(scorer, "score", scratch / "scored", scratch / "found")


def two_dates(scorer: Path, dates: Path, tuning: bool, model: str, scratch: Path) -> str:
    """F1 of the demolished, and false new and extended ones per 100 buildings."""
    (scratch / "truth").mkdir(parents=True)
    for number in range(1, 14) if tuning else range(14, 27):
        before, after = (dates / side / f"{number}.jpg" for side in ("before", "after"))
        found = api.changes(before, after, model, gsd=DATES_GSD)
        found.save(scratch / "found" / f"{number}.geojson")
        shutil.copy(dates / "truth" / f"{number}.geojson", scratch / "truth")
    return run_scorer(scorer, "score", scratch / "truth", scratch / "found")


def cadastre(corpus: Path, tuning: bool, model: str) -> str:
    """Verdicts per 100 labels, where the register is the imagery's own labels."""
    counts: Counter[str] = Counter()
    _, samples = samples_of(corpus / "cadastre", tuning)
    for sample in samples:
        labels = sample.path.with_name("annotations.json")
        counts.update(api.changes(labels, sample.path, model, gsd=sample.gsd).counts)
    labelled = sum(len(sample.outlines) for sample in samples)
    return json.dumps({name: round(100 * count / labelled, 1) for name, count in counts.items()})


def speed(buildings: int, model: str, scratch: Path) -> str:
    """A generated town, repeated until it has that many buildings, and a register 2 m off."""
    pixels, outlines = generate_town(_TOWN_SIDE, _TOWN_SIDE, 0)
    side = _TOWN_SIDE * int(np.ceil(np.sqrt(buildings / len(outlines))))
    image, register, parts = scratch / "town.tif", scratch / "register.gpkg", []
    with create_geotiff(image, side, side, 3, PLACE, compress="jpeg") as file:
        for window in blocks(side, side, _TOWN_SIDE, _TOWN_SIDE):
            file.write(pixels.transpose(2, 0, 1), window=window)
            parts.append(Buildings.of(outlines).moved(offset=(window.col_off + 6, window.row_off)))
    town = Buildings.join(parts)
    write_layer(layer_of_found(open_scene(image), town), register)
    api.detect(_small_town(scratch), model)  # Loads the model.
    times = [time.process_time()]
    api.detect(image, model).save(scratch / "found.gpkg")
    times.append(time.process_time())
    api.changes(register, image, model).save(scratch / "changes.gpkg")
    times.append(time.process_time())
    detecting, comparing = np.diff(times)
    return (
        f"{len(town):,} buildings on {side**2 / 1e6:.0f} megapixels: detect {detecting:.1f} s, "
        f"changes {comparing:.1f} s ({comparing / detecting - 1:+.0%})"
    )


def _small_town(scratch: Path) -> Path:
    write_town(scratch / "small.tif", 256, 256)
    return scratch / "small.tif"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("scorer", "corpus", "dates"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--speed", type=int)
    given = parser.parse_args()
    tune_memory()
    with tempfile.TemporaryDirectory() as folder:
        scratch, choices = Path(folder), (given.tuning, given.model)
        if given.speed:
            print(speed(given.speed, given.model, scratch))
            return
        print("Planted:", planted(given.scorer, given.corpus, *choices, scratch / "planted"))
        print("Two dates:", two_dates(given.scorer, given.dates, *choices, scratch / "dates"))
        print("Cadastre, per 100 labels:", cadastre(given.corpus, *choices))


if __name__ == "__main__":
    main()
