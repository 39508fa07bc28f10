import hashlib
import io
import json
import re
import threading
import time
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import shapely
from PIL import Image

from rooftrace.annotations import intake
from rooftrace.annotations.exchange.coverage import Coverage
from rooftrace.annotations.exchange.exporting import layer_of_found, without_mapped
from rooftrace.engine.evaluation.matching import compare
from rooftrace.engine.imagery.display import Display, encode_png
from rooftrace.engine.imagery.download import Plan
from rooftrace.engine.imagery.practice import PLACE
from rooftrace.engine.imagery.samples import PublicSample, SampleFile, public_samples
from rooftrace.engine.imagery.sources import Source, open_services, parse_place, search_catalogue
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import services, web_session

AREA = shapely.transform(shapely.box(20, 20, 490, 360), PLACE.points_to_map).bounds


def tile_answer(town, request, from_south=False):
    zoom, column, row = map(int, request.path.split("/")[-3:])
    tile = Display(town.scene).web_tile(zoom, column, 2**zoom - 1 - row if from_south else row)
    return (200, encode_png(tile.pixels), {}) if tile else (404, b"", {})


def range_answer(town, request):
    content = town.path.read_bytes()
    start, end = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"]).groups())
    end = min(end, len(content) - 1)
    return 206, content[start : end + 1], {"Content-Range": f"bytes {start}-{end}/{len(content)}"}


def fetch(workspace, url):
    record, notes = intake.add_download(
        workspace, Source("Test", url, "Us", "CC0"), AREA, lambda share: None
    )
    return workspace.scenes.open(record), record, notes


def likeness(scene, town):
    rows, columns = np.mgrid[30:350:4, 30:480:4].reshape(2, -1)
    x, y = scene.georeference.points_to_pixels(
        PLACE.points_to_map(np.c_[columns, rows] + 0.5)
    ).T.astype(int)
    pixels = scene.read(scene.frame.bounds, scene.width, scene.height)
    return np.corrcoef(pixels[y, x, 0], town.pixels[rows, columns, 0])[0, 1]


def test_tiles_arrive_through_redirects_throttling_and_failures(web, workspace, town):
    tries, busy, most_busy = Counter(), set(), []

    def answer(request):
        busy.add(threading.get_ident())
        time.sleep(0.02)
        most_busy.append(len(busy))
        busy.discard(threading.get_ident())
        if not request.path.startswith("/moved"):
            return 302, b"", {"Location": "/moved" + request.path}
        tries[request.path] += 1
        return {1: (429, b"", {"Retry-After": "0"}), 2: (503, b"<html>", {})}.get(
            tries[request.path]
        ) or tile_answer(town, request)

    web.answer = answer
    scene, record, notes = fetch(workspace, web.url + "/{z}/{x}/{y}")
    assert likeness(scene, town) > 0.95 and notes == []
    assert record.credit == "Imagery: Us. Licence: CC0."
    assert max(most_busy) <= 4
    assert all(request.headers["User-Agent"].startswith("Rooftrace/") for request in web.requests)
    web.requests.clear()
    assert fetch(workspace, web.url + "/{z}/{x}/{y}")[1] == record and not web.requests


def test_rows_from_the_south_work_and_the_wrong_guess_is_named(web, workspace, town):
    web.answer = lambda request: tile_answer(town, request, from_south=True)
    with pytest.raises(RooftraceError, match="from the south"):
        fetch(workspace, web.url + "/{z}/{x}/{y}")
    assert workspace.scenes.all() == []
    assert likeness(fetch(workspace, web.url + "/{z}/{x}/{-y}")[0], town) > 0.95


def test_an_advertised_zoom_that_is_not_served_is_stepped_back_from(web, workspace, town):
    web.answer = lambda request: (
        (404, b"", {}) if request.path.startswith("/19/") else tile_answer(town, request)
    )
    scene, _, notes = fetch(workspace, web.url + "/{z}/{x}/{y}")
    assert likeness(scene, town) > 0.9 and "zoom 18 was used" in notes[0]


@pytest.mark.parametrize("gap", ["404", "out of range", "blank"])
def test_a_missing_tile_is_reported_and_is_no_data(web, workspace, town, gap):
    columns, rows = Plan(AREA, 19).tiles
    blank = io.BytesIO()
    Image.new("RGB", (256, 256), "white").save(blank, "JPEG")
    hole = {
        "404": (404, b"", {}),
        "out of range": (400, b'<Exception exceptionCode="TileOutOfRange"/>', {}),
        "blank": (200, blank.getvalue(), {}),
    }[gap]
    web.answer = lambda r: hole if r.path == f"/19/{columns[1]}/{rows[0]}" else tile_answer(town, r)
    scene, _, notes = fetch(workspace, web.url + "/{z}/{x}/{y}")
    assert notes[0].startswith("1 of")
    assert not scene.read((256, 0, 512, 256), 256, 256).any()


@pytest.mark.parametrize("failure", [(503, b"", {}), (200, b"<html>Back soon</html>", {})])
def test_a_tile_that_fails_stores_no_scene_and_alone_is_asked_for_again(
    web, workspace, town, failure
):
    columns, rows = Plan(AREA, 19).tiles
    failing = f"/19/{columns[-1]}/{rows[-1]}"
    web.answer = lambda r: failure if r.path == failing else tile_answer(town, r)
    with pytest.raises(RooftraceError, match=r"is down|Back soon"):
        fetch(workspace, web.url + "/{z}/{x}/{y}")
    assert workspace.scenes.all() == []
    web.answer = lambda request: tile_answer(town, request)
    web.requests.clear()
    assert fetch(workspace, web.url + "/{z}/{x}/{y}")[2] == []
    assert [request.path for request in web.requests] == [failing]


@pytest.mark.parametrize("path", ["/{z}/{x}/{y}", "/town.tif"])
@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (501, b"<style>p {}</style><p>Maintenance</p>", 'is down \\(HTTP 501: "Maintenance"'),
        (200, b"Invalid API key", "Invalid API key.*Check its key"),
        (400, b'{"message": "Invalid API key"}', "Invalid API key.*Check its key"),
        (404, b"Invalid API key", "Invalid API key.*Check its key"),
        (403, b"", "Check its key"),
    ],
)
def test_a_failing_service_is_quoted_and_the_template_is_not_blamed(
    web, workspace, path, status, body, message
):
    web.answer = lambda request: (status, body, {})
    with pytest.raises(RooftraceError, match=message):
        fetch(workspace, web.url + path)


def test_a_notice_drawn_on_every_tile_is_not_taken_for_imagery(web, workspace, town):
    web.answer = lambda request: (200, encode_png(town.pixels[:256, :256]), {})
    with pytest.raises(RooftraceError, match="same picture for every tile"):
        fetch(workspace, web.url + "/{z}/{x}/{y}")
    web.answer = lambda request: tile_answer(town, request)
    assert likeness(fetch(workspace, web.url + "/{z}/{x}/{y}")[0], town) > 0.95


@pytest.mark.parametrize("path", ["/{z}/{x}/{y}", "/town.tif"])
@pytest.mark.parametrize("answered", [0, 1])
def test_a_download_can_be_cancelled_while_the_service_hangs(web, workspace, town, path, answered):
    hanging, released, served = threading.Event(), threading.Event(), []

    class Cancelled(BaseException):
        pass

    def answer(request):
        if len(served) == answered:
            hanging.set()
            released.wait(30)
        served.append(request)
        return (range_answer if path == "/town.tif" else tile_answer)(town, request)

    def on_progress(share):
        if hanging.is_set():
            raise Cancelled

    web.answer = answer
    with pytest.raises(Cancelled):
        intake.add_download(workspace, Source("Test", web.url + path), AREA, on_progress)
    assert len(served) == answered and workspace.scenes.all() == []
    released.set()


def test_a_service_that_takes_boxes_is_asked_west_south_east_north(web, workspace):
    with pytest.raises(RooftraceError):
        fetch(workspace, web.url + "/export?bbox={bbox}&size={size},{size}")
    query = parse_qs(urlsplit(web.requests[0].path).query)
    west, south, east, north = map(float, query["bbox"][0].split(","))
    assert east - west == pytest.approx(north - south) == pytest.approx(76.437, abs=0.01)
    assert query["size"] == ["256,256"]


def test_a_cog_is_read_in_ranges(web, workspace, town):
    web.answer = lambda request: range_answer(town, request)
    scene, _, _ = fetch(workspace, web.url + "/town.tif")
    assert likeness(scene, town) > 0.95
    assert {request.path for request in web.requests} == {"/town.tif"}


def test_a_cog_whose_server_fails_midway_is_not_called_damaged(web, workspace, town):
    web.answer = lambda r: range_answer(town, r) if len(web.requests) == 1 else (501, b"", {})
    with pytest.raises(RooftraceError, match="is down"):
        fetch(workspace, web.url + "/town.tif")
    web.answer = lambda request: (206, b"II*\0", {"Content-Range": "bytes 0-99/100"})
    with pytest.raises(RooftraceError, match="cut short"):
        fetch(workspace, web.url + "/town.tif")
    assert workspace.scenes.all() == []


def test_the_catalogues_http_assets_become_addresses_that_a_shared_server_lists(web):
    buckets = ["oin-hotosm.s3.amazonaws.com", "oin-hotosm-temp.s3.amazonaws.com"]
    item = {"id": "a", "geometry": shapely.box(*AREA).__geo_interface__, "properties": {}}
    items = [item | {"assets": {"visual": {"href": f"http://{b}/1/0/a.tif"}}} for b in buckets]
    web.answer = lambda request: (200, json.dumps({"features": items}).encode(), {})
    hosts = [source.url.removesuffix("/1/0/a.tif") for source in search_catalogue(AREA)]
    assert len(hosts) == 2 and set(hosts) <= set(services()["also_allowed"])


def test_the_catalogue_is_paged_and_licences_are_kept(web):
    def answer(request):
        body = json.loads(request.body)
        page = body.get("page", 0)
        facts = {"gsd": 0.3 - page / 10, "oam:producer_name": "Us"} | (
            {"license": "CC-BY-NC-4.0"} if page else {}
        )
        item = {
            "id": f"n{page}",
            "geometry": shapely.box(*AREA).__geo_interface__,
            "properties": facts,
            "assets": {"visual": {"href": f"{web.url}/{page}.tif"}},
        }
        following = {
            "rel": "next",
            "href": web.url + "/search",
            "method": "POST",
            "body": body | {"page": page + 1},
        }
        return 200, json.dumps({"features": [item], "links": [following] * (page < 1)}).encode(), {}

    web.answer = answer
    assert [source.attribution for source in search_catalogue(AREA)] == [
        "Imagery: Us, OpenAerialMap. Licence: CC-BY-NC-4.0.",
        "Imagery: Us, OpenAerialMap. Licence: not stated.",
    ]
    assert json.loads(web.requests[0].body)["bbox"] == pytest.approx(AREA)
    web.answer = lambda request: (400, b"<html>", {})
    with pytest.raises(RooftraceError, match="catalogue"):
        search_catalogue(AREA)


def test_bad_areas_and_addresses_are_refused_before_any_request():
    source = open_services((5.1, 52.0, 5.11, 52.01))[0]
    assert source.name == "Netherlands: PDOK"
    with pytest.raises(RooftraceError, match="the limit is"):
        Plan.of(source, (4, 51, 6, 53))
    with pytest.raises(RooftraceError, match="starts with"):
        Source("Local", "file:///imagery.tif")
    assert parse_place("36.2°N 115.2°W") == parse_place("36.2, -115.2") == (-115.2, 36.2)


def test_a_sample_is_checked_against_its_hash_and_placed_by_its_sidecar(web, workspace, town):
    plain = io.BytesIO()
    Image.fromarray(town.pixels).save(plain, "TIFF")
    transform = ",".join(map(str, PLACE.transform.to_gdal()))
    sidecar = f"<SRS>{PLACE.crs}</SRS><GeoTransform>{transform}</GeoTransform>"
    files = {
        "/a.tif": plain.getvalue(),
        "/a.tif.aux.xml": f"<PAMDataset>{sidecar}</PAMDataset>".encode(),
        "/a.geojson": shapely.to_geojson(PLACE.to_map(town.outlines)[0]).encode(),
    }
    imagery, sidecar, labels = (
        SampleFile(web.url + name, len(content), hashlib.sha256(content).hexdigest())
        for name, content in files.items()
    )
    sample = PublicSample("Sample", "By us", [imagery], labels, [sidecar])
    web.answer = lambda request: (200, b"something else", {})
    with pytest.raises(RooftraceError, match="does not match its hash"):
        intake.add_sample(workspace, sample, "first", lambda share: None)
    web.answer = lambda request: (200, files[request.path], {})
    record = intake.add_sample(workspace, sample, "first", lambda share: None)
    assert record.credit == "By us" and workspace.scenes.open(record).georeference
    (label,) = workspace.scenes.log(record.id).labels().outlines
    assert label.hausdorff_distance(town.outlines[0]) < 0.1
    banepa = public_samples()[0]
    assert [f"{file.url}.aux.xml" for file in banepa.imagery] == [f.url for f in banepa.sidecars]


def test_requests_name_the_program_and_the_contact(web, monkeypatch):
    monkeypatch.setenv("ROOFTRACE_CONTACT", "maps@example.org\nsecond line")
    web_session().get(web.url)
    agent = web.requests[0].headers["User-Agent"]
    assert re.fullmatch(r"Rooftrace/\S+ \(.+; maps@example.org\S+\)", agent)


def geometry(ring):
    return [
        {"lon": x, "lat": y} for x, y in PLACE.points_to_map(shapely.get_coordinates(ring)).tolist()
    ]


def test_overpass_ways_and_relations_are_imported_once_asked(web, workspace, town):
    outer, inner = shapely.box(10, 10, 60, 50), shapely.box(25, 20, 45, 40)
    halves = [
        ("outer", geometry(outer)[:3]),
        ("outer", geometry(outer)[2:]),
        ("inner", geometry(inner)),
    ]
    elements = [
        {
            "type": "way",
            "id": 1,
            "tags": {"building": "house"},
            "geometry": geometry(town.outlines[-1]),
        },
        {
            "type": "relation",
            "id": 2,
            "tags": {"building": "yes"},
            "members": [{"role": r, "geometry": g} for r, g in halves],
        },
    ]
    web.answer = lambda request: (200, json.dumps({"elements": elements}).encode(), {})
    record = workspace.scenes.add_in_place([town.path])
    intake.import_openstreetmap(workspace, record, "first", Coverage.NONE)
    expected = np.array([town.outlines[-1], outer - inner])
    assert compare(
        workspace.scenes.log(record.id).labels().outlines, expected, town.scene.frame, 1
    ).ious == pytest.approx([1, 1], abs=1e-4)
    assert "OpenStreetMap contributors" in workspace.scenes.get(record.id).credit
    south, west, north, east = map(
        float,
        re.search(r"\((.*)\)", parse_qs(web.requests[0].body.decode())["data"][0])[1].split(","),
    )
    assert shapely.box(west, south, east, north).covers(shapely.box(*AREA))
    layer = layer_of_found(town.scene, Buildings.of(town.outlines[-2:]))
    assert list(without_mapped(layer, workspace.overpass).outlines) == [town.outlines[-2]]
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("status", "body", "message", "requests"),
    [
        (
            200,
            b'{"elements": [], "remark": "runtime error: Query timed out"}',
            "ran out of time",
            2,
        ),
        (200, b"<html>", "no answer", 2),
        (429, b"<html>", "30 seconds", 1),
        (504, b"<html>", "30 seconds", 1),
    ],
)
def test_an_overpass_failure_is_never_no_buildings(
    web, workspace, town, status, body, message, requests
):
    web.answer = lambda request: (status, body, {})
    for _ in range(2):
        with pytest.raises(RooftraceError, match=message):
            workspace.overpass.buildings(town.scene)
    assert len(web.requests) == requests


@pytest.mark.parametrize("path", ["/{z}/{x}/{y}", "/town.tif"])
def test_a_shared_server_fetches_only_what_is_listed(web, workspace, monkeypatch, path):
    monkeypatch.setenv("ROOFTRACE_SHARED", "1")
    # The same stand-in, under a name that the list does not have.
    unlisted = web.url.replace("127.0.0.1", "localhost")
    web.answer = lambda request: (302, b"", {"Location": f"{unlisted}/private"})
    for address in (unlisted, web.url, f"{web.url}@{unlisted.removeprefix('http://')}"):
        with pytest.raises(RooftraceError, match="does not fetch from localhost"):
            fetch(workspace, address + path)
    assert len(web.requests) == 1 and web.requests[0].path != "/private"
