"""The folium world map."""

from typing import Any

import folium
import numpy as np
from branca.element import MacroElement
from jinja2 import Template
from streamlit_folium import st_folium

from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.sources import Area
from rooftrace.engine.runtime.web import services

# From the component's frame, two folders down, back to the app's root.
_API = "../../api"


class _OfflineNotice(MacroElement):
    _template = Template("""{% macro script(this, kwargs) %}
        // With no basemap, the page's own light or dark shows through.
        {{ this._parent.get_name() }}.getContainer().style.background = "#8883";
        {{ this._parent.get_name() }}.attributionControl.setPrefix(false);
        var notice = L.control({position: "topright"});
        notice.onAdd = function () {
            var box = L.DomUtil.create("div", "leaflet-bar");
            box.style.cssText = "background:#fff;color:#222;padding:5px 9px;font:13px sans-serif";
            box.style.maxWidth = "calc(100vw - 100px)";
            box.textContent = "The basemap cannot be reached. Your own scenes still show.";
            return box;
        };
        {{ this.basemap.get_name() }}
            .on("tileerror", function () { notice.addTo({{ this._parent.get_name() }}); })
            .on("tileload", function () { notice.remove(); });
        {% endmacro %}""")

    def __init__(self, basemap: folium.TileLayer) -> None:
        super().__init__()
        self.basemap = basemap


def _as_text(text: str) -> str:
    # folium puts this in HTML, inside a JavaScript template string, inside a Jinja template.
    return "".join(
        letter if letter.isalnum() or letter == " " else f"&#{ord(letter)};" for letter in text
    )


def _box(footprint: Any) -> list[list[float]]:
    corners = np.array(footprint)[:, ::-1]
    return [corners.min(axis=0).tolist(), corners.max(axis=0).tolist()]


def show_world_map(
    workspace: Workspace,
    selected: SceneRecord | None,
    centre: tuple[float, float] | None,
    corner: tuple[float, float] | None,
    area: Area | None,
) -> tuple[float, float] | None:
    """Returns the last click. It and all the arguments are longitude first."""
    world = folium.Map(
        (20, 0), zoom_start=2, tiles=None, max_zoom=22, control_scale=True, font_size="12px"
    )
    world.default_js = [
        ("leaflet", f"{_API}/leaflet/leaflet.js"),
        ("jquery", f"{_API}/jquery/jquery.min.js"),
    ]
    world.default_css = [("leaflet_css", f"{_API}/leaflet/leaflet.css")]
    source = services()["basemap"]
    basemap = folium.TileLayer(
        source["url"],
        attr=_as_text(source["credit"]),
        max_native_zoom=source["max_zoom"],
        max_zoom=22,
    )
    world.add_child(basemap).add_child(_OfflineNotice(basemap))
    if centre:
        world.fit_bounds(_box(np.add(centre, [(-0.004, -0.002), (0.004, 0.002)])))
    elif selected and selected.footprint:
        world.fit_bounds(_box(selected.footprint), padding=(20, 20))
    layers = folium.FeatureGroup()
    for record in sorted(workspace.scenes.all(), key=lambda record: record == selected):
        if record.footprint:
            _add_scene(workspace, layers, record, record == selected)
    if area:
        folium.Rectangle(_box(np.reshape(area, (2, 2))), color="#e11d48", weight=2).add_to(layers)
    elif corner:
        folium.CircleMarker(corner[::-1], 4, color="#e11d48", fill=True).add_to(layers)
    state = st_folium(
        world,
        key="world",
        height=540,
        use_container_width=True,
        feature_group_to_add=layers,
        returned_objects=["last_clicked"],
        wrap_longitude=True,
    )
    clicked = state.get("last_clicked")
    return clicked and (clicked["lng"], clicked["lat"])


def _add_scene(
    workspace: Workspace, layers: folium.FeatureGroup, record: SceneRecord, selected: bool
) -> None:
    box = _box(record.footprint)
    model = workspace.versions.default(record)
    shown = (workspace.scenes.revision(record), record.gsd, record.bands, model.id)
    ready = selected and workspace.predictions.finished(record, model) is not None
    folium.TileLayer(
        f"{_API}/scenes/{record.id}/map/{{z}}/{{x}}/{{y}}?v={abs(hash((shown, ready)))}",
        attr=_as_text(record.credit) if selected and record.credit else " ",
        overlay=True,
        bounds=box,
        min_zoom=10,
        max_zoom=22,
    ).add_to(layers)
    colour = "#0f766e" if selected else "#64748b"
    corners = [corner[::-1] for corner in record.footprint]
    style: dict[str, Any] = {"color": colour, "tooltip": _as_text(record.name), "fill": True}
    folium.Polygon(corners, weight=3, fill_opacity=0, **style).add_to(layers)
    # A footprint is too small to see or click from far away.
    folium.CircleMarker(corners[0], 7, weight=2, fill_opacity=0.9, **style).add_to(layers)
