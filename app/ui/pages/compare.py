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
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components import scene_facts
from rooftrace.app.ui.components.colours import show_legend
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.offset_offer import offer_shift
from rooftrace.app.ui.components.panes import Pane, PanePair
from rooftrace.app.ui.components.viewer import show_viewer
from rooftrace.app.web.served import publish_shapes
from rooftrace.engine.evaluation import overlay
from rooftrace.engine.imagery.display import encode_png
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.models.specs import MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.geometry import rings_of

_SIDES = {"left": OUTLINE_MODEL, "right": MASK_MODEL}
_LARGEST_PNG = 6000
_PER_BUILDING, _PER_PIXEL, _OUTLINES = "Per building", "Per pixel", "Outlines"
_OUTLINE_FIGURES = {
    "building_f1_75": "F1 at 0.75",
    "corner_f1": "Corner F1",
    "vertex_ratio": "Vertex ratio",
    "overlapping": "Overlapping",
    "large_recall": "Large recall",
}
_MEANINGS = {
    "F1 at 0.75": "Only outlines that match their building with an IoU of 0.75 or more count.",
    "Corner F1": "True corners and vertices that are within 1 m of each other.",
    "Vertex ratio": "Vertices for each true corner. 1 is right.",
    "Overlapping": "The share of outlines that overlap another.",
    "Large recall": "The covered share of the roofs over 500 m².",
}


@dataclass(frozen=True)
class Display:
    """What the panes judge, and how they are coloured."""

    unit: str
    opacity: float
    palette: dict[str, str]

    @property
    def per_pixel(self) -> bool:
        """Whether area is coloured, and not whole shapes."""
        return self.unit == _PER_PIXEL


@dataclass
class OnScreen:
    """What the panes show now. A download reads it when it is clicked."""

    display: Display = field(init=False)
    panes: tuple[Pane, Pane] = field(init=False)


def show(workspace: Workspace) -> None:
    """The page, for the chosen scene."""
    _show_scene(workspace, session.required_scene(workspace))


@st.fragment
@session.showing_errors()
def _show_scene(workspace: Workspace, record: SceneRecord) -> None:
    scene, labels = workspace.scenes.open(record), workspace.scenes.log(record.id).labels()
    with st.container(horizontal=True, vertical_alignment="center"):
        toolbar = st.container(horizontal=True, vertical_alignment="center", width="content")
        scene_facts.show_reading_settings(workspace, record)
        st.space("stretch")
        if st.button("Correct this scene", type="primary", icon=":material/arrow_forward:"):
            session.go_to("correct")
    rows = [each.container(horizontal=True, wrap=False, gap="medium") for each in st.columns(2)]
    versions = tuple(
        _pick_model(workspace, record, row, side) for row, side in zip(rows, _SIDES, strict=True)
    )
    ensure_predictions(workspace, record, list(versions), live=True)
    predictions = [workspace.predictions.so_far(record, each) for each in versions]
    pair = PanePair(scene, labels, *predictions)
    on_screen = OnScreen()
    _show_panes(workspace, record, versions, pair, on_screen, toolbar, rows)
    for side, column in enumerate(st.columns(2)):
        with column:
            _show_downloads(workspace, record, versions[side], on_screen, side)
    _show_footnote(workspace, record, scene, labels, versions)
    offer_shift(workspace, record)
    pair.score_pixels_ahead()


@st.fragment
@session.showing_errors()
def _show_panes(
    workspace: Workspace,
    record: SceneRecord,
    versions: tuple[Version, ...],
    pair: PanePair,
    on_screen: OnScreen,
    toolbar: DeltaGenerator,
    rows: list[DeltaGenerator],
) -> None:
    """All that a threshold or a layer changes, and no more: each element adds to the wait."""
    with toolbar:
        display = _pick_display()
    thresholds = map(_pick_threshold, rows, _SIDES, versions)
    panes, labels = pair.panes(*thresholds), pair.labels
    on_screen.display, on_screen.panes = display, panes
    clicked = show_viewer(
        workspace,
        "compare",
        record,
        panes=[pane.for_browser() for pane in panes],
        truth=publish_shapes(f"{record.id}-{labels.revision}", labels.outlines),
        complete=rings_of(np.array([labels.complete]))[0],
        perPixel=display.per_pixel,
        opacity=display.opacity,
        palette=display.palette,
    )
    if clicked:
        source = versions[clicked["pane"]]
        session.go_to("correct", **{"way": "Editor", "look-at": clicked, "suggesting": source.id})
    scored = not labels.complete.is_empty
    drawn = [overlay.TP, overlay.FP, overlay.FN] * scored
    drawn += [overlay.PLAIN, overlay.DISPUTED] * (not labels.complete.covers(pair.scene.frame))
    show_legend({overlay.NAMES[verdict]: display.palette[verdict] for verdict in drawn})
    for column, pane in zip(st.columns(2), panes, strict=True):
        with column:
            _show_figures(pane, scored, display.unit)


def _pick_display() -> Display:
    keep: dict[str, Any] = {"persist_state": "session"}
    unit = st.segmented_control(
        "Judge",
        [_PER_BUILDING, _PER_PIXEL, _OUTLINES],
        default=_PER_BUILDING,
        required=True,
        label_visibility="collapsed",
        key="unit",
        **keep,
    )
    with st.popover("Display", icon=":material/palette:"):
        opacity = st.slider("Opacity", 0.0, 1.0, 0.45, 0.05, key="opacity", **keep)
        safe = st.toggle("Colour-blind-safe palette", key="safe-palette", **keep)
    return Display(unit, opacity, overlay.SAFE_PALETTE if safe else overlay.PALETTE)


def _pick_model(
    workspace: Workspace, record: SceneRecord, row: DeltaGenerator, side: str
) -> Version:
    with row:
        return session.pick_version(workspace, f"{side.title()} model", side, _SIDES[side], record)


def _pick_threshold(row: DeltaGenerator, side: str, version: Version) -> float:
    default, key = version.card.config.threshold, f"threshold-{side}-{version.id}"
    return row.slider("Threshold", 0.05, 0.95, default, 0.01, key=key, persist_state="session")


def _show_figures(pane: Pane, scored: bool, unit: str) -> None:
    seconds = pane.prediction.seconds
    figures = {} if seconds is None else _scores(pane, scored, unit)
    if unit != _OUTLINES or len(figures) < 2:
        figures["Buildings"] = f"{pane.shown.sum():,}"
        if disputed := (pane.verdicts.found == overlay.DISPUTED).sum():
            figures["Disputed"] = f"{disputed:,}"
        figures["Time"] = "…" if seconds is None else f"{seconds:.{1 if seconds < 100 else 0}f} s"
    with st.container(horizontal=True, gap="medium"):
        for name, figure in figures.items():
            st.metric(name, figure, help=_MEANINGS.get(name), width="content")


def _scores(pane: Pane, scored: bool, unit: str) -> dict[str, str]:
    """The figures that apply, by name. With no truth, only overlaps can be counted."""
    if unit == _OUTLINES:
        figures = pane.outline_figures()
        keys = _OUTLINE_FIGURES if scored else ["overlapping"]
        return {_OUTLINE_FIGURES[k]: f"{figures[k]:.2f}" for k in keys if figures[k] is not None}
    if not scored:
        return {}
    comparison = pane.comparison
    tally = comparison.pixels if unit == _PER_PIXEL else comparison.buildings
    iou = tally.iou if unit == _PER_PIXEL else comparison.matched_iou
    scores = {"Precision": tally.precision, "Recall": tally.recall, "F1": tally.f1, "IoU": iou}
    return {name: f"{score:.2f}" for name, score in scores.items()}


def _show_downloads(
    workspace: Workspace, record: SceneRecord, version: Version, on_screen: OnScreen, side: int
) -> None:
    imagery = workspace.scenes.display(record)
    scene = imagery.scene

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
        pane, display = on_screen.panes[side], on_screen.display
        scale = min(_LARGEST_PNG / max(scene.width, scene.height), 1)
        size = max(round(scene.width * scale), 1), max(round(scene.height * scale), 1)
        pixels = imagery.read(scene.frame.bounds, *size)
        painted = overlay.paint_overlay(
            pixels,
            scale,
            pane.comparison,
            pane.verdicts,
            display.palette,
            display.opacity,
            display.per_pixel,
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
    workspace: Workspace,
    record: SceneRecord,
    scene: Scene,
    labels: Labels,
    versions: tuple[Version, ...],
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
    st.caption(f"{note} {hint}  \n{scene_facts.describe(workspace, record)}")
