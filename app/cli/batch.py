"""`rooftrace detect` over many inputs: which images, at what resolution, into which files."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rooftrace.annotations.exchange.formats import geojson
from rooftrace.annotations.exchange.formats.registry import FORMATS, READERS, format_for
from rooftrace.engine.imagery.dataset import stated_resolutions
from rooftrace.engine.imagery.scene import find_images, open_scene
from rooftrace.engine.runtime.errors import RooftraceError


@dataclass(frozen=True)
class Task:
    images: list[Path]
    out: Path
    gsd: float | None


def plan(
    inputs: list[Path], out: Path, gsd: float | None, format: str | None
) -> tuple[list[Task], list[str]]:
    """The tasks, and a message for each input that cannot become one."""
    failures, found = [], {}
    resolutions = cache(stated_resolutions)
    for source in inputs:
        images = find_images(source) if source.is_dir() else [source]
        if not images:
            failures.append(f"{source} holds no GeoTIFF, JPEG 2000, PNG, JPEG or WebP image.")
        root = source if source.is_dir() else source.parent
        for image in images:
            try:
                folders = [root / folder for folder in image.relative_to(root).parents]
                stated = [resolutions(f)[image] for f in folders if image in resolutions(f)]
                found[image] = image.relative_to(root), stated[0] if stated else gsd
            except RooftraceError as error:
                failures.append(f"{image}: {error}")
    suffixes = {*READERS, *(each.suffix for each in FORMATS.values())}
    if out.suffix.lower() in suffixes and not out.is_dir():
        format_for(out, format)
        return _into_one_file(found, out, failures), failures
    if out.is_file():
        format_for(out)
    return _into_folder(found, out, format_for(out, format or "geojson").suffix, failures), failures


Found = dict[Path, tuple[Path, float | None]]


def _into_one_file(found: Found, out: Path, failures: list[str]) -> list[Task]:
    images = []
    for image, (_, gsd) in found.items():
        try:
            if len(found) > 1:
                open_scene(image, gsd)
            images.append(image)
        except RooftraceError as error:
            failures.append(str(error))
    return [Task(images, out, found[images[0]][1])] if images else []


def _into_folder(found: Found, out: Path, suffix: str, failures: list[str]) -> list[Task]:
    tasks: dict[Path, Task] = {}
    for image, (relative, gsd) in found.items():
        target = out / relative.with_suffix(suffix)
        if target in tasks:
            failures.append(
                f"{image} and {tasks[target].images[0]} would both write {target}. Rename one."
            )
        elif suffix == ".geojson" and target.is_file() and not geojson.written_here(target):
            failures.append(
                f"{image}: {target} is not Rooftrace's own, so it was left. Move it away."
            )
        else:
            tasks[target] = Task([image], target, gsd)
    return list(tasks.values())
