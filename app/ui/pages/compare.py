"""Compare: two models side by side, against the truth where there is any."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from rooftrace.annotations.exchange.exporting import layer_of_comparison, layer_of_found
from rooftrace.annotations.exchange.formats.registry import layer_bytes
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.labels import Labels
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.app.ui import session
from rooftrace.app.ui.components import scene_facts
from rooftrace.app.ui.components.colours import show_legend
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.offset_offer import offer_shift
from rooftrace.app.ui.components.panes import Pane, Rivals
from rooftrace.app.ui.components.viewer import show_viewer
from rooftrace.app.web.served import publish_shapes, workspace
from rooftrace.engine.evaluation import overlay
from rooftrace.engine.imagery.display import encode_png
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.models.specs import MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.geometry import rings_of

_SIDES = {"left": OUTLINE_MODEL, "right": MASK_MODEL}
_LARGEST_PNG = 6000


@dataclass(frozen=True)
class Look:
    per_pixel: bool
    opacity: float
    palette: dict[str, str]


@dataclass
class OnScreen:
    """What the panes show now. A download reads it when it is clicked."""

    look: Look = field(init=False)
    panes: tuple[Pane, Pane] = field(init=False)


def show() -> None:
    _show_scene(session.required_scene())


@st.fragment
@session.showing_errors()
def _show_scene(record: SceneRecord) -> None:
    opened = workspace()
    scene, labels = opened.scenes.open(record), opened.scenes.log(record.id).labels()
    with st.container(horizontal=True, vertical_alignment="center"):
        toolbar = st.container(horizontal=True, vertical_alignment="center", width="content")
        scene_facts.show_reading_settings(record)
        st.space("stretch")
        if st.button("Correct this scene", type="primary", icon=":material/arrow_forward:"):
            session.go_to("correct")
    rows = [each.container(horizontal=True, wrap=False, gap="medium") for each in st.columns(2)]
    versions = tuple(map(_pick_model, rows, _SIDES))
    ensure_predictions(record, list(versions), live=True)
    rivals = Rivals(scene, labels, *(opened.predictions.so_far(record, each) for each in versions))
    on_screen = OnScreen()
    _show_panes(record, versions, rivals, on_screen, toolbar, rows)
    for side, column in enumerate(st.columns(2)):
        with column:
            _show_downloads(record, versions[side], on_screen, side)
    _show_footnote(record, scene, labels, versions)
    offer_shift(record)
    rivals.score_pixels_ahead()


@st.fragment
@session.showing_errors()
def _show_panes(
    record: SceneRecord,
    versions: tuple[Version, ...],
    rivals: Rivals,
    on_screen: OnScreen,
    toolbar: DeltaGenerator,
    rows: list[DeltaGenerator],
) -> None:
    """All that a threshold or a layer changes, and no more: each element adds to the wait."""
    with toolbar:
        look = _pick_look()
    panes, labels = rivals.panes(*map(_pick_threshold, rows, _SIDES, versions)), rivals.labels
    on_screen.look, on_screen.panes = look, panes
    clicked = show_viewer(
        "compare",
        record,
        panes=[pane.for_browser() for pane in panes],
        truth=publish_shapes(f"{record.id}-{labels.revision}", labels.outlines),
        complete=rings_of(np.array([labels.complete]))[0],
        perPixel=look.per_pixel,
        opacity=look.opacity,
        palette=look.palette,
    )
    if clicked:
        source = versions[clicked["pane"]]
        session.go_to("correct", **{"way": "Editor", "look-at": clicked, "suggesting": source.id})
    scored = not labels.complete.is_empty
    drawn = [overlay.TP, overlay.FP, overlay.FN] * scored
    drawn += [overlay.PLAIN, overlay.DISPUTED] * (not labels.complete.covers(rivals.scene.frame))
    show_legend({overlay.NAMES[verdict]: look.palette[verdict] for verdict in drawn})
    for column, pane in zip(st.columns(2), panes, strict=True):
        with column:
            _show_figures(pane, scored, look.per_pixel)


def _pick_look() -> Look:
    keep: dict[str, Any] = {"persist_state": "session"}
    unit = st.segmented_control(
        "Judge",
        ["Per building", "Per pixel"],
        default="Per building",
        required=True,
        label_visibility="collapsed",
        key="unit",
        **keep,
    )
    with st.popover("Display", icon=":material/palette:"):
        opacity = st.slider("Opacity", 0.0, 1.0, 0.45, 0.05, key="opacity", **keep)
        safe = st.toggle("Colour-blind-safe palette", key="safe-palette", **keep)
    return Look(unit == "Per pixel", opacity, overlay.SAFE_PALETTE if safe else overlay.PALETTE)


def _pick_model(row: DeltaGenerator, side: str) -> Version:
    with row:
        return session.pick_version(f"{side.title()} model", side, _SIDES[side])


def _pick_threshold(row: DeltaGenerator, side: str, version: Version) -> float:
    default, key = version.card.config.threshold, f"threshold-{side}-{version.id}"
    return row.slider("Threshold", 0.05, 0.95, default, 0.01, key=key, persist_state="session")


def _show_figures(pane: Pane, scored: bool, per_pixel: bool) -> None:
    figures, seconds = {}, pane.prediction.seconds
    if scored and seconds is not None:
        comparison = pane.comparison
        tally = comparison.pixels if per_pixel else comparison.buildings
        iou = tally.iou if per_pixel else comparison.matched_iou
        scores = {"Precision": tally.precision, "Recall": tally.recall, "F1": tally.f1, "IoU": iou}
        figures = {name: f"{score:.2f}" for name, score in scores.items()}
    figures["Buildings"] = f"{pane.shown.sum():,}"
    if disputed := (pane.verdicts.found == overlay.DISPUTED).sum():
        figures["Disputed"] = f"{disputed:,}"
    figures["Time"] = "…" if seconds is None else f"{seconds:.{1 if seconds < 100 else 0}f} s"
    with st.container(horizontal=True, gap="medium"):
        for name, figure in figures.items():
            st.metric(name, figure, width="content")


def _show_downloads(record: SceneRecord, version: Version, on_screen: OnScreen, side: int) -> None:
    display = workspace().scenes.display(record)
    scene = display.scene

    def buildings() -> bytes:
        pane = on_screen.panes[side]
        found = pane.prediction.found[pane.shown]
        return layer_bytes(layer_of_found(scene, found, record.credit), "geojson")

    def verdicts() -> bytes:
        pane = on_screen.panes[side]
        found = pane.prediction.found[pane.shown]
        layer = layer_of_comparison(scene, found, pane.labels, pane.comparison, record.credit)
        return layer_bytes(layer, "gpkg")

    def picture() -> bytes:
        pane, look = on_screen.panes[side], on_screen.look
        scale = min(_LARGEST_PNG / max(scene.width, scene.height), 1)
        size = max(round(scene.width * scale), 1), max(round(scene.height * scale), 1)
        pixels = display.read(scene.frame.bounds, *size)
        painted = overlay.paint_overlay(
            pixels,
            scale,
            pane.comparison,
            pane.verdicts,
            look.palette,
            look.opacity,
            look.per_pixel,
        )
        return encode_png(painted, record.credit)

    files = {
        "GeoJSON": (buildings, "geojson", "This model's buildings."),
        "GeoPackage": (verdicts, "gpkg", "The same and those it missed, each with its verdict."),
        "Overlay PNG": (picture, "png", None),
    }
    with st.container(horizontal=True):
        for label, (make, suffix, meaning) in files.items():
            st.download_button(
                label,
                make,
                f"{record.name}-{version.name}.{suffix}",
                key=f"{suffix}-{side}",
                help=meaning,
                on_click="ignore",
                icon=":material/download:",
                disabled=on_screen.panes[side].prediction.seconds is None,
            )


def _show_footnote(
    record: SceneRecord, scene: Scene, labels: Labels, versions: tuple[Version, ...]
) -> None:
    if labels.complete.is_empty:
        note = (
            "No area is fully labelled yet, so nothing is scored. Finish a cell or import labels."
        )
    else:
        share = labels.complete.area / scene.frame.area
        part = "whole scene, which" if share > 0.995 else f"{share:.0%} of the scene that"
        note = (
            f"Scored on the {part} is fully labelled. "
            f"{labels.accepted_share:.0%} of the truth is accepted model output"
            + (", which flatters that model." if labels.accepted_share else ".")
        )
        for version in dict.fromkeys(versions):
            if record.name in version.card.history.get("scenes", ()):
                name = session.plain(version.name)
                note += f" {name} learnt from this scene, so its held-out check is the fair figure."
    hint = "Click a red, yellow or pink shape to open it in the editor."
    st.caption(f"{note} {hint}  \n{scene_facts.describe(record)}")
