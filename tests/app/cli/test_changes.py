import csv
import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from PIL import Image
from pyarrow import parquet
from rasterio.vrt import WarpedVRT

from rooftrace.app import api
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.imagery.practice import PLACE, write_town
from tests.imagery import cleared, variant


def write(path, outlines, crs=PLACE.crs, **columns):
    """From the town's pixels."""
    shapes = PLACE.to_map(np.array(outlines), crs)
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=crs).to_file(path)
    return path


def nearest(frame, outline):
    return frame.iloc[frame.to_crs(PLACE.crs).distance(PLACE.to_map(outline, PLACE.crs)).argmin()]


@pytest.fixture
def story(town, tmp_path):
    """The register lacks the first house, the later image the second. The last is far away."""
    outlines = [*town.outlines[1:], shapely.box(2000, 0, 2030, 30)]
    off = shapely.transform(np.array(outlines), lambda points: points + np.array([8, -5]))
    ids = [f"=B{number}" for number in range(len(off))]
    register = write(tmp_path / "register.gpkg", off, ref=ids, change=["old"] * len(off))
    later = cleared(town.path, tmp_path / "later.tif", town.outlines[1:2])
    halves = shapely.box([0, 256, 900], 0, [256, 512, 950], 384)
    wards = write(tmp_path / "wards.geojson", halves, "EPSG:4326", ward=["West", "Öst", "@None"])
    return SimpleNamespace(register=register, later=later, wards=wards, ids=ids)


def test_a_register_gives_changes_a_report_and_totals(rooftrace, story, town, tmp_path):
    out, report = tmp_path / "changes.gpkg", tmp_path / "report.html"
    options = ("--out", out, "--report", report, "--crs", "EPSG:3857")
    result = rooftrace("changes", story.register, story.later, *options)
    assert result.status == 0 and "1 new, 1 demolished, 0 extended" in result.out
    found = geopandas.read_file(out)
    assert found.crs == "EPSG:3857" and found.ref.dropna().tolist() == story.ids
    new, gone = (nearest(found, town.outlines[number]) for number in (0, 1))
    assert (new.change, new.area_before_m2) == ("new", 0) and new.confidence > 0.5
    assert (gone.change, gone.ref, gone.register_change) == ("demolished", "=B0", "old")
    assert gone.area_before_m2 == pytest.approx(town.outlines[1].area * town.scene.pixel_area, 0.01)
    assert found.set_index("ref").change[story.ids[-1]] == "unclear"
    assert report.read_text().count("<img") == 4

    result = rooftrace("totals", out, story.wards, "--out", tmp_path / "totals.csv")
    assert "1 more lie in no zone" in result.err
    rows = list(csv.DictReader((tmp_path / "totals.csv").read_text("utf-8").splitlines()))
    assert list(rows[0]) == ["ward", "change", "buildings", "area_m2"]
    assert {row["ward"] for row in rows} == {"West", "Öst", "'@None"}
    assert sum(int(row["buildings"]) for row in rows) == len(found) - 1
    demolished = sum(float(row["area_m2"]) for row in rows if row["change"] == "demolished")
    assert demolished == pytest.approx(gone.area_m2, 0.001)


def test_whole_numbers_stay_whole_beside_new_buildings_that_have_none(town, tmp_path):
    ids = [2**60 + number for number in range(1, len(town.outlines))]
    found = api.changes(write(tmp_path / "old.gpkg", town.outlines[1:], key=ids), town.path)
    assert found.to_geodataframe().key.dropna().tolist() == ids
    for name in ("a.gpkg", "a.parquet", "a.csv"):
        found.save(tmp_path / name)
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        assert [key for (key,) in database.execute("SELECT key FROM buildings")] == [*ids, None]
    assert parquet.read_table(tmp_path / "a.parquet")["key"].to_pylist() == [*ids, None]
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [row["key"] for row in rows] == [*map(str, ids), ""]


def test_two_dates_in_different_grids_from_python(story, town, tmp_path):
    earlier = cleared(town.path, tmp_path / "earlier.tif", town.outlines[:1])
    with rasterio.open(earlier) as source, WarpedVRT(source, crs="EPSG:4326") as warped:
        rasterio.shutil.copy(warped, tmp_path / "warped.tif", driver="GTiff")
    found = api.changes(tmp_path / "warped.tif", story.later)
    frame = found.to_geodataframe()
    assert [nearest(frame, town.outlines[n]).change for n in (0, 1)] == ["new", "demolished"]
    assert found.counts["unchanged"] >= len(town.outlines) - 4
    features = found.__geo_interface__["features"]
    assert [each["properties"]["change"] for each in features] == frame.change.tolist()
    assert api.totals(found, story.wards).buildings.sum() == len(found)
    with pytest.raises(api.RooftraceError, match="is an input"):
        found.save(tmp_path / "warped.tif", "geojson", overwrite=True)


def test_folders_pair_by_path_and_stem_and_strays_are_named(rooftrace, dataset, tmp_path):
    before, out = tmp_path / "before", tmp_path / "out"
    (before / "east").mkdir(parents=True)
    (before / "east" / "a.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    shutil.copy(before / "east" / "a.geojson", before / "b.geojson")
    result = rooftrace("changes", before, dataset, "--out", out)
    assert result.status == 1 and result.err.count("no partner") == 2
    assert [path.relative_to(out).as_posix() for path in out.rglob("*.*")] == ["east/a.geojson"]
    rows = [
        each["properties"] for each in json.loads((out / "east/a.geojson").read_text())["features"]
    ]
    assert rows and all(row["area_m2"] > 0 and row["change"] != "unchanged" for row in rows)


def test_bad_input_is_named_before_anything_is_written(rooftrace, story, town, tmp_path):
    far = write(tmp_path / "far.geojson", [shapely.box(9e4, 0, 9e4 + 30, 30)], "EPSG:4326")
    bare = write(tmp_path / "bare.shp", town.outlines, "EPSG:3857")
    bare.with_suffix(".prj").unlink()
    Image.fromarray(town.pixels).save(tmp_path / "photo.png")
    out = tmp_path / "out.geojson"
    for before, options, cause in [
        (far, (), "No shape in far.geojson lies on"),
        (bare, (), "bare.shp names no CRS"),
        (variant(town.path, tmp_path / "far.tif", 50_000), (), "do not overlap"),
        (tmp_path / "photo.png", (), "photo.png has none"),
        (tmp_path / "missing.gpkg", (), "does not exist"),
        (story.register, ("--area", far), "do not overlap"),
        (story.register, ("--area", bare), "bare.shp names no CRS"),
        (story.register, ("--crs", "nonsense"), "no CRS 'nonsense'"),
        (story.register, ("--format", "dota"), "cannot hold changes"),
        (story.register, ("--model", "tqr"), "draws no map of roofs"),
    ]:
        result = rooftrace("changes", before, story.later, "--out", out, *options)
        assert result.status == 1 and cause in result.err and not out.exists()
    result = rooftrace(
        "changes", story.register, story.later, "--out", story.register, "--overwrite"
    )
    assert "is an input" in result.err
    assert "lies in a zone" in rooftrace("totals", bare, far, "--out", tmp_path / "t.csv").err


def test_a_reference_is_kept_once_and_is_no_label(rooftrace, story, town, workspace):
    for _ in range(2):
        assert rooftrace("import", town.path, story.register, "--reference").status == 0
    record = workspace.scenes.get("town")
    (layer,) = workspace.references.on(record)
    assert "register.gpkg" in rooftrace("imports", "town").out
    assert [json.loads(tags)["ref"] for tags in workspace.references.shapes(layer)[1]] == story.ids
    assert not workspace.scenes.log(record.id).labels().items and not workspace.scenes.edited()
    workspace.references.set_removed(layer, True)
    assert workspace.references.on(record) == []
    workspace.references.set_removed(layer, False)
    assert workspace.references.on(record) == [layer]


def test_an_area_keeps_buildings_by_their_centre_and_skips_the_rest(tmp_path, monkeypatch):
    write_town(tmp_path / "long.tif", 4000, 200)
    area = write(tmp_path / "area.geojson", [shapely.box(100, -50, 500, 500)], "EPSG:4326")
    windows, run_trunk = [], Detector.run_trunk
    monkeypatch.setattr(
        Detector, "run_trunk", lambda *given: windows.append(1) or run_trunk(*given)
    )
    whole = api.detect(tmp_path / "long.tif").buildings.outlines
    assert len(windows) == 4
    part = api.detect(tmp_path / "long.tif", area=area).buildings.outlines
    assert len(windows) == 5
    across = shapely.get_x(shapely.centroid(whole))
    assert len(part) and set(part) == set(whole[(across > 100) & (across < 500)])


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp", ".parquet", ".csv"])
def test_an_export_has_real_columns_in_the_chosen_crs_and_area(rooftrace, town, tmp_path, suffix):
    count = len(town.outlines)
    columns = {"storeys": range(count), "a_very_long_name": "Süd", "a_very_long_list": 1.5}
    labels = write(tmp_path / "labels.geojson", town.outlines, "EPSG:4326", **columns)
    area = write(tmp_path / "area.gpkg", [shapely.box(0, 0, 256, 384)])
    assert rooftrace("import", town.path, labels).status == 0
    out = tmp_path / f"out{suffix}"
    assert rooftrace("export", "town", "--out", out, "--area", area, "--crs", 3857).status == 0
    frame = (geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file)(out)
    west = np.flatnonzero(shapely.get_x(shapely.centroid(town.outlines)) < 256)
    frame = frame.astype({"storeys": int}).sort_values("storeys")
    assert frame.storeys.tolist() == west.tolist()
    long_names = ["a_very_lon", "a_very_l_2"] if suffix == ".shp" else list(columns)[1:]
    assert frame[long_names].astype(str).values[0].tolist() == ["Süd", "1.5"]
    assert suffix == ".csv" or frame.crs == "EPSG:3857"
    expected = PLACE.to_map(town.outlines[west], "EPSG:3857")
    assert shapely.hausdorff_distance(frame.geometry.array, expected).max() < 0.01
