"""Compare: two models side by side, against the truth where there is any."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from rooftrace.annotations.exporting import layer_of_comparison, layer_of_found
from rooftrace.annotations.formats.registry import layer_bytes
from rooftrace.annotations.labels import Labels
from rooftrace.annotations.predictions import Prediction
from rooftrace.annotations.scenes import SceneRecord
from rooftrace.annotations.versions import Version
from rooftrace.app import session
from rooftrace.app.components import scene_facts
from rooftrace.app.components.colours import show_legend
from rooftrace.app.components.detection import ensure_predictions
from rooftrace.app.components.offset_offer import offer_shift
from rooftrace.app.components.viewer import show_viewer
from rooftrace.app.served import publish_shapes, workspace
from rooftrace.engine.evaluation import overlay
from rooftrace.engine.evaluation.matching import Comparison, Matcher
from rooftrace.engine.geometry import rings_of
from rooftrace.engine.imagery.display import encode_png
from rooftrace.engine.imagery.scene import Scene

_SIDES = {"left": "tqr", "right": "unet"}
_LARGEST_PNG = 6000


@dataclass(frozen=True)
class Look:
    per_pixel: bool
    opacity: float
    palette: dict[str, str]


@dataclass(frozen=True, eq=False)
class Pane:
    """One model's result at one threshold."""

    prediction: Prediction
    shown: np.ndarray
    labels: Labels
    comparison: Comparison
    verdicts: overlay.Verdicts


def show() -> None:
    _show_scene(session.required_scene())


@st.fragment
@session.showing_errors()
def _show_scene(record: SceneRecord) -> None:
    opened = workspace()
    scene, labels = opened.scenes.open(record), opened.scenes.log(record.id).labels()
    look = _pick_look(record)
    versions, thresholds = zip(*map(_pick_model, st.columns(2), _SIDES), strict=True)
    ensure_predictions(record, list(versions), live=True)
    left, right = (opened.predictions.so_far(record, version) for version in versions)
    with ThreadPoolExecutor(2) as pool:  # GEOS lets both run at once.
        list(pool.map(partial(_matcher, scene, labels), {left, right}))
    results = (left, thresholds[0]), (right, thresholds[1])
    panes = _pane(scene, labels, *results), _pane(scene, labels, *results[::-1])
    clicked = show_viewer(
        "compare",
        record,
        panes=[_for_browser(pane) for pane in panes],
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
    drawn += [overlay.PLAIN, overlay.DISPUTED] * (not labels.complete.covers(scene.frame))
    show_legend({overlay.NAMES[verdict]: look.palette[verdict] for verdict in drawn})
    for column, side, pane, version in zip(st.columns(2), _SIDES, panes, versions, strict=True):
        with column:
            _show_figures(pane, scored, look.per_pixel)
            _show_downloads(record, version, pane, look, side)
    _show_footnote(record, scene, labels, versions)
    offer_shift(record)


def _pick_look(record: SceneRecord) -> Look:
    keep: dict[str, Any] = {"persist_state": "session"}
    with st.container(horizontal=True, vertical_alignment="center"):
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
        scene_facts.show_reading_settings(record)
        st.space("stretch")
        if st.button("Correct this scene", type="primary", icon=":material/arrow_forward:"):
            session.go_to("correct")
    return Look(unit == "Per pixel", opacity, overlay.SAFE_PALETTE if safe else overlay.PALETTE)


def _pick_model(column: DeltaGenerator, side: str) -> tuple[Version, float]:
    with column, st.container(horizontal=True, wrap=False, gap="medium"):
        version = session.pick_version(f"{side.title()} model", side, _SIDES[side])
        default, key = version.card.config.threshold, f"threshold-{side}-{version.id}"
        return version, st.slider(
            "Threshold", 0.05, 0.95, default, 0.01, key=key, persist_state="session"
        )


@lru_cache(4)
def _matcher(scene: Scene, labels: Labels, prediction: Prediction) -> Matcher:
    return Matcher(
        prediction.found, labels.outlines, scene.frame, scene.pixel_area, labels.complete
    )


_dispute = lru_cache(4)(overlay.Dispute)


def _pane(
    scene: Scene, labels: Labels, own: tuple[Prediction, float], rival: tuple[Prediction, float]
) -> Pane:
    ours, theirs = (_matcher(scene, labels, prediction) for prediction, _ in (own, rival))
    comparison = ours.at(own[1])
    finished = own[0].seconds is not None and rival[0].seconds is not None
    verdicts = overlay.Verdicts.of(
        comparison, finished and _dispute(ours, theirs).at(own[1], rival[1])
    )
    if own[0].seconds is None:
        # A roof that the model has not reached yet is not missed.
        verdicts.truth[:] = overlay.HIDDEN
    return Pane(own[0], own[0].found.scores >= own[1], labels, comparison, verdicts)


def _for_browser(pane: Pane) -> dict[str, str]:
    letters = np.full(len(pane.shown), overlay.HIDDEN)
    letters[pane.shown] = pane.verdicts.found
    return {
        "shapes": publish_shapes(pane.prediction.key, pane.prediction.found.outlines),
        "found": letters.tobytes().decode("utf-32"),
        "truth": pane.verdicts.truth.tobytes().decode("utf-32"),
    }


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


def _show_downloads(
    record: SceneRecord, version: Version, pane: Pane, look: Look, side: str
) -> None:
    display = workspace().scenes.display(record)
    scene = display.scene

    def buildings() -> bytes:
        return layer_bytes(
            layer_of_found(scene, pane.prediction.found[pane.shown], record.credit), "geojson"
        )

    def verdicts() -> bytes:
        found = pane.prediction.found[pane.shown]
        layer = layer_of_comparison(scene, found, pane.labels, pane.comparison, record.credit)
        return layer_bytes(layer, "gpkg")

    def picture() -> bytes:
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
                disabled=pane.prediction.seconds is None,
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
