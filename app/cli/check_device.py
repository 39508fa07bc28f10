"""The command that checks a GPU against the CPU."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.terminal import DeviceOption, WorkspaceOption
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()

_TOWN_SIDE, _TOWN_GSD = 1024, 0.3


@commands.command("check-device")
def check_device(
    model: Annotated[
        list[str] | None, typer.Option(help="Repeatable. Default: those that the app opens with.")
    ] = None,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Check that a device finds what the CPU finds and can retrain, and print its speed."""
    import shapely
    from PIL import Image

    from rooftrace.app.api.lookup import find_model
    from rooftrace.engine.imagery.dataset import Sample
    from rooftrace.engine.imagery.practice import generate_town
    from rooftrace.engine.runtime.device import choose_device
    from rooftrace.engine.training import device_check

    names = model or [DEFAULT_MODEL, OUTLINE_MODEL, MASK_MODEL]
    weights = {name: find_model(name, workspace) for name in names}
    chosen, differing = choose_device(device), []
    pixels, outlines = generate_town(_TOWN_SIDE, _TOWN_SIDE, 0)
    frame = shapely.box(0, 0, _TOWN_SIDE, _TOWN_SIDE)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "town.png"
        Image.fromarray(pixels).save(path)
        town = Sample(path, "town", _TOWN_SIDE, _TOWN_SIDE, _TOWN_GSD, outlines, frame)
        for name in names:
            check = device_check.check_device(weights[name], town, chosen)
            typer.echo(
                f"{name} on {chosen}: agrees with the CPU at F1 {check.agreement:.3f}, "
                f"{check.megapixels_per_second:.1f} megapixels a second, "
                f"{check.seconds_per_step:.2f} s a retraining step"
            )
            if check.agreement < device_check.LEAST_AGREEMENT:
                differing.append(name)
    if differing:
        raise RooftraceError(
            f"On {chosen}, {' and '.join(differing)} found other buildings than on the CPU. "
            "Use --device cpu."
        )
