"""How the store's waits grow with the imagery, the labels and the number of writers.

python -m benchmarks.store
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
import shapely

from rooftrace.annotations.store.edit_log import EditLog, Stamp, new_id
from rooftrace.annotations.store.labels import Item, Status
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.practice import PLACE


def write_blank(path: Path, side: int) -> None:
    """An uncompressed GeoTIFF. Its size is real, but it takes no room where files can be sparse."""
    profile = {"width": side, "height": side, "count": 3, "dtype": "uint8", "tiled": True}
    with rasterio.open(path, "w", crs=PLACE.crs, transform=PLACE.transform, **profile):
        pass


def draw(log: EditLog, count: int = 1) -> float:
    """The seconds that one operation with `count` shapes takes to store."""
    items = [Item(new_id(), Status.DRAWN, shapely.box(0, 0, 9, 9)) for _ in range(count)]
    started = time.perf_counter()
    log.append("draw", Stamp("benchmark", "editor"), lambda _: items)
    return time.perf_counter() - started


def edit_and_poll(log: EditLog) -> list[float]:
    """One person's five edits a second, each followed by a read."""
    seconds = []
    for pause in np.random.default_rng().uniform(0, 0.4, 30):
        time.sleep(pause)
        seconds.append(draw(log))
        log.labels()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder) / "workspace")
        for side in (2_000, 60_000):
            write_blank(path := Path(folder) / f"{side}.tif", side)
            started = time.perf_counter()
            record = workspace.scenes.add_in_place([path])
            seconds = time.perf_counter() - started
            print(f"Add a {path.stat().st_size / 1e9:.2f} GB image in place: {seconds:.2f} s")
        log = workspace.scenes.log(record.id)
        for people, more in ((1, 0), (10, 0), (1, 100_000)):
            draw(log, more)
            count = len(log.labels().buildings)
            with ThreadPoolExecutor(people) as pool:
                waits = np.concatenate(list(pool.map(edit_and_poll, [log] * people))) * 1000
            median, slow = np.percentile(waits, (50, 95))
            print(f"{people} editing among {count:,} shapes: {median:.0f} ms, 95% in {slow:.0f} ms")


if __name__ == "__main__":
    main()
