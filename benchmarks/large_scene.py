"""Time and peak memory of `rooftrace detect` as a scene grows tenfold, to 40,000 px a side.

    python -m benchmarks.large_scene FOLDER [MODEL [SIDE]]

FOLDER keeps the generated scenes between runs.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.scenes import write_city
from tests.harness import ROOFTRACE


def roofs_in_city(path: Path, side: int) -> int:
    return len(write_city(path, side))


def measure(folder: Path, model: str, side: int) -> None:
    path = folder / f"city-{side}.tif"
    # In another process, because a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        truth = pool.submit(roofs_in_city, path, side).result()
    started = time.perf_counter()
    out = ["--out", folder / "out.geojson", "--overwrite"]
    command = [*ROOFTRACE, "detect", path, "--model", model, *out]
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"detect failed with status {status}")
    seconds, gigabytes = time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9
    print(
        f"{model}, {side:,} px, {truth:,} roofs: {seconds:.0f} s, {gigabytes:.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    largest = int(sys.argv[3]) if len(sys.argv) > 3 else 40_000
    for length in (round(largest / 10**0.5), largest):
        measure(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "footprints", length)
