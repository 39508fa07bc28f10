"""What two minutes of fine-tuning gain on a new place, and forget of the old ones.

    python -m benchmarks.retraining CORPUS [MODEL...]

Trains on CORPUS/adapt/<place>; scores on CORPUS/unseen/<place> and on CORPUS/test.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rooftrace.app import api
from rooftrace.engine.models.catalogue import read_card
from tests.harness import ROOFTRACE


def building_f1(dataset: Path, model: str | Path) -> float:
    return api.evaluate(dataset, model)["mean"]["building_f1"]


def run(corpus: Path, model: str, folder: Path) -> None:
    remembered = building_f1(corpus / "test", model)
    for place in sorted((corpus / "adapt").iterdir()):
        child, started = folder / f"{model}-{place.name}.safetensors", time.perf_counter()
        command = [*ROOFTRACE, "train", place, "--model", model, "--minutes", "2", "--out", child]
        subprocess.run(command, check=True, capture_output=True)
        seconds, steps = time.perf_counter() - started, read_card(child).history["steps"]
        before, after = (building_f1(corpus / "unseen" / place.name, m) for m in (model, child))
        print(
            f"{model} {place.name}: {before:.3f} → {after:.3f} ({after - before:+.3f}) in "
            f"{seconds:.0f} s, {steps} steps; test {remembered:.3f} → "
            f"{building_f1(corpus / 'test', child):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or ("footprints", "tqr", "unet"):
            run(Path(sys.argv[1]), name, Path(scratch))
