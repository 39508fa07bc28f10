"""The Python API: `detect`, `evaluate` and `train`. The command line calls the same functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from rooftrace.annotations.exporting import layer_of_found, squared_up
from rooftrace.annotations.formats.registry import write_layer
from rooftrace.annotations.predictions import load_detector
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.buildings import Buildings
from rooftrace.engine.dataset import read_dataset
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.imagery.raster import Bands
from rooftrace.engine.imagery.scene import Scene, open_scene
from rooftrace.engine.models.catalogue import SHIPPED, read_card, weights_key
from rooftrace.engine.models.config import PRESETS, ModelConfig

if TYPE_CHECKING:
    from rooftrace.engine.training.loop import Progress

__all__ = ["Detection", "RooftraceError", "detect", "evaluate", "train"]

PathIn = str | PathLike[str]


@dataclass(frozen=True)
class Detection:
    scene: Scene
    #: In the scene's pixels.
    buildings: Buildings
    #: Whether the scene's resolution, `scene.gsd`, is a guess.
    gsd_estimated: bool

    def __len__(self) -> int:
        return len(self.buildings)

    @property
    def outlines(self) -> np.ndarray:
        """Shapely polygons in longitude and latitude, or in pixels with no georeference."""
        return layer_of_found(self.scene, self.buildings).placed()

    def save(self, path: PathIn, format: str | None = None, square: bool = False) -> None:
        """Write a file in the format that its suffix picks, or in the one named."""
        layer = layer_of_found(self.scene, self.buildings)
        write_layer(squared_up(layer) if square else layer, Path(path), format)


def find_model(model: PathIn, workspace: PathIn | None = None) -> Path:
    """The checkpoint behind a shipped model's name, a file, or a workspace version's name."""
    name, path = str(model), Path(model)
    if name in SHIPPED:
        return SHIPPED[name]
    if path.is_file():
        read_card(path)
        return path
    if path.suffix == ".safetensors":
        raise RooftraceError(f"{path} does not exist. Check the path.")
    return Workspace(Path(workspace) if workspace else None).versions.get(name).path


def detect(
    image: PathIn | Sequence[PathIn],
    model: PathIn = "tqr",
    *,
    gsd: float | None = None,
    bands: Bands | None = None,
    threshold: float | None = None,
    thorough: bool = False,
    device: str = "auto",
    workspace: PathIn | None = None,
    cluster: Any = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Detection:
    """Find the buildings in one image, or in adjacent GeoTIFFs taken as one.

    `cluster` is a Dask client. A long run that is killed resumes when it is called again.
    """
    weights = find_model(model, workspace)
    paths = [Path(image)] if isinstance(image, str | PathLike) else [Path(each) for each in image]
    scene = open_scene(paths, gsd, bands)
    detector = load_detector(weights, device, thorough)
    # Only now, so that bad input is refused before the seconds that PyTorch takes to load.
    from rooftrace.engine.detection.cluster import look_on_cluster
    from rooftrace.engine.detection.scale import estimate_gsd
    from rooftrace.engine.detection.sweep import Sweep

    if estimated := not scene.scale_known:
        scene = scene.at_gsd(estimate_gsd(load_detector(SHIPPED["tqr"], device), scene))
    name = f"{scene.identity}-{weights_key(weights)}{'-thorough' * thorough}.db"
    journal = platformdirs.user_cache_path("rooftrace") / "unfinished" / name
    least = detector.model.config.threshold if threshold is None else threshold
    sweep = Sweep(detector, scene, journal, least=least)
    looks = look_on_cluster(cluster, sweep, scene, weights, device) if cluster else None
    return Detection(scene, sweep.run(on_progress, looks), estimated)


def evaluate(
    dataset: PathIn,
    model: PathIn = "tqr",
    *,
    gsd: float | None = None,
    threshold: float | None = None,
    thorough: bool = False,
    area_types: dict[str, str] | None = None,
    device: str = "auto",
    workspace: PathIn | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Figures on a folder of COCO datasets: `places`, their `mean` and `std`, and `areas`."""
    samples, weights = read_dataset(Path(dataset), gsd), find_model(model, workspace)
    from rooftrace.app.evaluating import assess

    options = (threshold, thorough, area_types)
    return assess(str(model), weights, samples, device, on_progress, *options).assessment.figures


def train(
    datasets: PathIn | Sequence[PathIn],
    model: PathIn = "tqr",
    *,
    minutes: float,
    out: PathIn,
    fresh: bool = False,
    general: bool = False,
    backbone: str | None = None,
    width: int | None = None,
    teacher: PathIn = "tqr",
    gsd: float | None = None,
    compile: bool = False,
    device: str = "auto",
    workspace: PathIn | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Fine-tune `model`, or with `fresh` train its like from ImageNet weights. Returns the history.

    `general` goes on with a fresh model's recipe, for many places and hours.
    A run that is stopped resumes when it is called again with the same arguments.
    """
    out, general = Path(out), general or fresh
    if not 0 < minutes < math.inf:
        raise RooftraceError("Give a number of minutes above zero.")
    if out.suffix != ".safetensors" or out.is_dir():
        raise RooftraceError(f"{out} must be a file name that ends in .safetensors.")
    folders = [datasets] if isinstance(datasets, str | PathLike) else datasets
    samples = [sample for folder in folders for sample in read_dataset(Path(folder), gsd)]
    config = _config_to_train(model, fresh, backbone, width, workspace)
    from rooftrace.engine.device import choose_device
    from rooftrace.engine.models.checkpoint import build_model, load_model, save_model
    from rooftrace.engine.training.distil import pupil_of
    from rooftrace.engine.training.recipe import recipe_for
    from rooftrace.engine.training.run import train_model

    processor, tutor = choose_device(device), None
    lineage: dict[str, Any] = {}
    if general and config.architecture == "tqr-fast":
        tutor = load_model(find_model(teacher, workspace), processor)
        if tutor.config.architecture != "tqr":
            raise RooftraceError("The teacher must be tqr, or a version trained from it.")
        lineage = {"parent": Path(teacher).stem}
    if fresh:
        network = pupil_of(tutor) if tutor else build_model(config, pretrained=True)
    else:
        start = find_model(model, workspace)
        network, card = load_model(start), read_card(start)
        # Going on is more of the same training; adapting makes a child.
        more = {"parent": card.history.get("parent"), "earlier_runs": card.runs}
        lineage = more if general else {"parent": Path(model).stem}
    state = out.with_name(out.name + ".resume")
    recipe = recipe_for(config.architecture, general)
    trained, history = train_model(
        network.to(processor), samples, recipe, minutes, on_progress, state, compile, tutor
    )
    save_model(trained, out, history | lineage)
    state.unlink(missing_ok=True)
    return history | lineage


def _config_to_train(
    model: PathIn, fresh: bool, backbone: str | None, width: int | None, workspace: PathIn | None
) -> ModelConfig:
    preset = PRESETS.get(str(model)) if fresh else None
    config = preset or read_card(find_model(model, workspace)).config
    if (backbone or width) and not fresh:
        raise RooftraceError(
            "A backbone or width can be chosen only for a fresh model. Add --fresh."
        )
    if (backbone or width) and config.architecture == "tqr-fast":
        raise RooftraceError("tqr-fast takes its backbone and width from its --teacher.")
    return replace(config, backbone=backbone or config.backbone, width=width or config.width)
