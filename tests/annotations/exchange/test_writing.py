import csv
import json
import signal
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from pyarrow import parquet

from rooftrace.annotations.exchange.chips import LabelledScene, plan_chips
from rooftrace.annotations.exchange.dataset_writing import write_dataset
from rooftrace.annotations.exchange.exporting import layer_of_found
from rooftrace.annotations.exchange.formats.registry import FORMATS, write_layer
from rooftrace.annotations.intake import place_files
from rooftrace.annotations.store.labels import Item, Labels, Status
from rooftrace.engine.imagery.display import write_overview
from rooftrace.engine.imagery.practice import PLACE
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import WriteError

HOUSE = shapely.box(100, 100, 140, 150)
OUTPUTS = [*((name, "out" + each.suffix) for name, each in FORMATS.items()), (None, "out.shp")]


def layer(scene, *outlines):
    return layer_of_found(scene, Buildings.of(outlines))


def properties(path):
    return [feature["properties"] for feature in json.loads(path.read_text())["features"]]


def scene_of(path, pixels, crs=PLACE.crs, transform=PLACE.transform):
    height, width, _ = pixels.shape
    with rasterio.open(path, "w", "GTiff", width, height, 3, crs, transform, "uint8") as file:
        file.write(pixels.transpose(2, 0, 1))
    return open_scene(path)


@contextmanager
def disk_full_at(size):
    resource = pytest.importorskip("resource")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_a_full_disk_is_reported_and_leaves_the_old_file_whole(town, tmp_path, format, name):
    rng = np.random.default_rng(0)
    many = layer(
        town.scene, *shapely.buffer(shapely.points(rng.uniform(0, 380, (900, 2))), 3, quad_segs=1)
    )
    write_layer(many, tmp_path / "whole" / name, format)
    size = max(path.stat().st_size for path in (tmp_path / "whole").iterdir())
    folder = tmp_path / "full"
    write_layer(layer(town.scene, HOUSE), folder / name, format)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for room in (0, size // 2, size - 50):
        with pytest.raises(WriteError, match=name), disk_full_at(room):
            write_layer(many, folder / name, format, overwrite=True)
        assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_full_disk_leaves_no_overview_and_no_dataset_in_part(town, tmp_path):
    write_overview(town.scene, tmp_path / "a.tif", lambda share: None)
    with pytest.raises(WriteError), disk_full_at((tmp_path / "a.tif").stat().st_size - 50):
        write_overview(town.scene, tmp_path / "out" / "b.tif", lambda share: None)
    done = Labels(1, {"done": Item("done", Status.DONE, town.scene.frame)})
    chips = plan_chips([LabelledScene("town", town.scene, done)], 256)
    with pytest.raises(WriteError, match="disk is full"), disk_full_at(5000):
        write_dataset(chips, tmp_path / "out", "coco")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_a_file_is_replaced_only_on_request(town, tmp_path, format, name):
    (tmp_path / name).write_text("work")
    with pytest.raises(RooftraceError, match=f"{name} exists"):
        write_layer(layer(town.scene, HOUSE), tmp_path / name, format)
    assert (tmp_path / name).read_text() == "work"
    write_layer(layer(town.scene, HOUSE), tmp_path / name, format, overwrite=True)
    assert place_files([tmp_path / name], town.scene).outlines[0].hausdorff_distance(HOUSE) < 0.1


def test_a_shapefile_replaces_no_part_unasked_and_leaves_no_stale_index(town, tmp_path):
    (tmp_path / "a.qix").write_text("old")
    with pytest.raises(RooftraceError, match=r"a\.qix exists"):
        write_layer(layer(town.scene, HOUSE), tmp_path / "a.shp")
    write_layer(layer(town.scene, HOUSE), tmp_path / "a.shp", overwrite=True)
    assert {path.suffix for path in tmp_path.iterdir()} == {".shp", ".shx", ".dbf", ".prj", ".cpg"}


def test_a_geopackage_keeps_its_other_layers_even_while_a_gis_has_it_open(town, tmp_path):
    path, roads = tmp_path / "project.gpkg", shapely.to_wkb([shapely.LineString([(0, 0), (9, 9)])])
    pyogrio.raw.write(path, roads, [], [], layer="roads", geometry_type="LineString", crs=PLACE.crs)
    with closing(sqlite3.connect(path, isolation_level=None)) as gis:
        gis.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes AS SELECT 'mine' AS note")
        write_layer(layer(town.scene, *town.outlines), path, overwrite=True)
        write_layer(layer(town.scene, HOUSE), path, overwrite=True)
        assert gis.execute("SELECT note FROM notes").fetchall() == [("mine",)]
        assert gis.execute("SELECT count(*) FROM buildings").fetchall() == [(1,)]
    assert pyogrio.read_info(path, "roads")["features"] == 1


def test_imported_attributes_keep_their_values(town, tmp_path):
    theirs = {"origin": "survey", "score": "B", "AREA_M2": 1}
    both = layer(town.scene, HOUSE, town.outlines[0])
    write_layer(replace(both, tags=np.array([json.dumps(theirs), None])), tmp_path / "a.geojson")
    first, second = properties(tmp_path / "a.geojson")
    assert theirs.items() <= first.items() and "origin" not in second
    assert first["rooftrace_origin"] == second["rooftrace_origin"] == "suggested"
    assert first["rooftrace_area_m2"] == pytest.approx(180, rel=0.005)


def test_areas_come_from_the_georeference_or_a_stated_scale_and_never_a_guess(town, tmp_path):
    Image.fromarray(town.pixels).save(tmp_path / "a.png")
    guessed = open_scene(tmp_path / "a.png", 0.5, estimated=True)
    scenes = [open_scene(town.path, 0.5), open_scene(tmp_path / "a.png", 0.5), guessed]
    for scene, area in zip(scenes, [pytest.approx(180, rel=0.005), 500, None], strict=True):
        write_layer(layer(scene, HOUSE), tmp_path / "a.geojson", overwrite=True)
        assert properties(tmp_path / "a.geojson")[0]["area_m2"] == area
    for format, name in OUTPUTS:
        if format != "osm":
            write_layer(layer(guessed, HOUSE), tmp_path / str(format) / name, format)
    assert not any(w in (tmp_path / "coco/out.json").read_text() for w in ("gsd", "area_m2"))
    assert "gsd:null" in (tmp_path / "dota/out.txt").read_text()
    assert parquet.read_table(tmp_path / "geoparquet/out.parquet")["area_m2"].null_count == 1


def marks_in(path, format):
    if format == "osm":
        ways = ElementTree.parse(path).iterfind("way")
        return [way.find("tag[@k='fixme']") is not None for way in ways]
    if format == "coco":
        return [each["truncated"] for each in json.loads(path.read_text())["annotations"]]
    if format == "dota":
        return [line.endswith("1") for line in path.read_text().splitlines()[2:]]
    if format == "geoparquet":
        return parquet.read_table(path)["truncated"].to_pylist()
    if format == "csv":
        return [row["truncated"] == "True" for row in csv.DictReader(path.read_text().splitlines())]
    return pyogrio.raw.read(path, columns=["truncated"])[3][0].tolist()


@pytest.mark.parametrize(
    ("format", "name"), [o for o in OUTPUTS if o[0] not in ("yolo-obb", "mask")]
)
def test_a_roof_cut_by_the_frame_or_by_no_data_is_marked(town, tmp_path, format, name):
    pixels = town.pixels.copy()
    pixels[:, 400:] = 0
    pixels[150:153, 100:140] = 0  # A shadow.
    at_frame, at_no_data = shapely.box(0, 20, 30, 50), shapely.box(370, 20, 399, 50)
    near_no_data = shapely.box(360, 200, 390, 230)
    buildings = layer(
        scene_of(tmp_path / "a.tif", pixels), HOUSE, at_frame, at_no_data, near_no_data
    )
    write_layer(buildings, tmp_path / name, format)
    assert marks_in(tmp_path / name, format) == [False, True, True, False]


def test_a_gap_far_from_the_frame_cuts_a_roof_too(town, tmp_path):
    pixels = town.pixels.copy()
    pixels[100:150, 140:175] = 0
    assert layer(scene_of(tmp_path / "a.tif", pixels), HOUSE).truncated().all()


def test_an_imported_shape_that_goes_on_past_the_edge_is_whole(town):
    found = layer(town.scene, shapely.box(-20, 20, 30, 50), shapely.box(0, 60, 30, 90))
    imported = replace(found, origins=np.array(["imported"] * 2, object))
    assert found.truncated().all() and imported.truncated().tolist() == [False, True]


TERRACE = [
    shapely.affinity.rotate(shapely.box(x, 100, x + 20, 150), 31.7, origin=(0, 0))
    for x in range(100, 280, 20)
]


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.csv"])
def test_shared_walls_stay_equal_vertex_for_vertex(town, tmp_path, name):
    write_layer(layer(town.scene, *TERRACE), tmp_path / name)
    shapes = shapely.from_wkb(pyogrio.raw.read(tmp_path / name)[2])
    assert len(np.unique(shapely.get_coordinates(shapes), axis=0)) == 2 * len(TERRACE) + 2
    assert shapely.coverage_is_valid(shapes)


def test_osm_shares_nodes_along_walls_and_a_way_around_a_filled_courtyard(town, tmp_path):
    yard = shapely.box(410, 110, 430, 130)
    block = shapely.box(400, 100, 470, 140) - yard - shapely.box(440, 110, 460, 130)
    write_layer(layer(town.scene, *TERRACE, block, yard), tmp_path / "a.osm")
    root = ElementTree.parse(tmp_path / "a.osm")
    assert len(root.findall("node")) == 2 * len(TERRACE) + 2 + 12
    assert len(root.findall("way")) == len(TERRACE) + 3
    assert Counter(m.get("role") for m in root.iterfind(".//member")) == {"outer": 1, "inner": 2}
    back = place_files([tmp_path / "a.osm"], town.scene).outlines
    wanted = sorted(shapely.area([*TERRACE, block, yard]))
    assert sorted(shapely.area(back)) == pytest.approx(wanted, rel=0.01)


def test_a_roof_across_180_degrees_is_cut_there_and_comes_back_as_one(town, tmp_path):
    fiji = Affine(0.3, 0, 819739, 0, -0.3, 8140198)
    scene, across = scene_of(tmp_path / "a.tif", town.pixels, "EPSG:32760", fiji), HOUSE.buffer(50)
    write_layer(layer(scene, across), tmp_path / "a.geojson")
    west, east = shapely.get_parts(shapely.from_geojson((tmp_path / "a.geojson").read_text()).geoms)
    assert {west.bounds[0], west.bounds[2], east.bounds[0], east.bounds[2]} > {-180, 180}
    assert max(west.length, east.length) < 0.01
    (back,) = place_files([tmp_path / "a.geojson"], scene).outlines
    assert back.geom_type == "Polygon" and back.hausdorff_distance(across) < 0.1


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.parquet", "a.csv", "b.tif"])
def test_a_site_grid_is_written_and_read_in_its_own_units(town, tmp_path, name):
    site = 'LOCAL_CS["Site",UNIT["foot",0.3048],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
    scene = scene_of(tmp_path / "a.tif", town.pixels, site, Affine(1, 0, 1000, 0, -1, 5000))
    assert scene.georeference is None and scene.gsd == pytest.approx(0.3048)
    assert layer(scene, HOUSE).placed()[0].bounds == (1100, 4850, 1140, 4900)
    write_layer(layer(scene, HOUSE), tmp_path / name)
    assert place_files([tmp_path / name], scene).outlines[0].hausdorff_distance(HOUSE) < 0.1
