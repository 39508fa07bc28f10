"""A small OpenStreetMap extract on a generated town, edits of it, and a stand-in for uploading."""

import numpy as np
import osmium
import shapely
from shapely import box

from rooftrace.engine.outlines.geometry import rings_of
from tests.annotations.editing.test_edits import do

AWKWARD = '<b>"Q&A"</b> clinic, é'


def write_extract(scene, path, later=False):
    """As the API would give it. `later`, others have changed ways 1 and 2, and added a building."""
    nodes, lines = {}, []

    def tagged(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())

    def way(number, points, **tags):
        refs = "".join(f'<nd ref="{nodes.setdefault(point, len(nodes) + 1)}"/>' for point in points)
        lines.append(f'<way id="{number}" version="3">{refs}{tagged(tags)}</way>')

    def ring(*bounds):
        return list(box(*bounds).exterior.coords)

    way(1, ring(20, 20, 60, 50), building="shed" if later else "yes", name="Mill")
    way(2, ring(96 if later else 100, 20, 140, 50), building="house", source="survey")
    way(3, ring(140, 20, 180, 50), building="house")
    way(4, [(20, 100), (60, 100), (60, 130), (40, 130), (20, 130), (20, 100)], building="yes")
    way(5, ring(100, 100, 150, 130), building="yes")
    way(6, ring(180, 100, 210, 130), building="yes")
    way(7, ring(240, 90, 300, 150), building="yes")
    way(8, ring(20, 200, 100, 280))
    way(9, ring(40, 220, 80, 260))
    if later:
        way(10, ring(401, 21, 431, 51), building="yes")
    way(20, [(20, 100), (5, 80)], barrier="fence")
    members = '<member type="way" ref="8" role="outer"/><member type="way" ref="9" role="inner"/>'
    tags = tagged({"type": "multipolygon", "building": "school"})
    lines.append(f'<relation id="1" version="2">{members}{tags}</relation>')
    places = scene.georeference.points_to_map(np.array(list(nodes), float))
    (west, south), (east, north) = places.min(axis=0) - 0.001, places.max(axis=0) + 0.001
    head = [f'<bounds minlat="{south}" minlon="{west}" maxlat="{north}" maxlon="{east}"/>']
    for (point, number), (lon, lat) in zip(nodes.items(), places, strict=True):
        tags = tagged({"entrance": "main"} if point == (40, 130) else {})
        head.append(
            f'<node id="{number}" version="1" lat="{lat:.7f}" lon="{lon:.7f}">{tags}</node>'
        )
    body = "\n".join(head + lines)
    path.write_text(f'<?xml version="1.0"?>\n<osm version="0.6" generator="CGImap">{body}</osm>')
    return path


def at(editing, x, y):
    labels = editing.log.labels()
    return labels.buildings[labels.index.query(shapely.Point(x, y), "intersects")[0]]


def reshape(editing, x, y, outline):
    do(editing, "reshape", at(editing, x, y).id, rings=rings_of(np.array([outline]), 6))


def draw(editing, outline):
    return do(editing, "draw", points=outline.exterior.coords[:-1])[0]


def a_day_s_work(editing):
    reshape(editing, 30, 30, box(20, 20, 60, 56))  # a wall moves
    do(editing, "tag", at(editing, 110, 30).id, tags={"name": AWKWARD, "building": "clinic"})
    draw(editing, box(180, 20, 210, 50))  # shares two corners with the terrace
    draw(editing, box(150, 50, 170, 70))  # stands against the middle of its wall
    reshape(editing, 30, 110, box(20, 100, 66, 130))  # has an entrance, and a fence on a corner
    do(editing, "split", points=[(130, 90), (130, 140)])
    do(editing, "remove", at(editing, 190, 110).id)
    do(editing, "cut", points=[(260, 110), (280, 110), (280, 130), (260, 130)])
    reshape(editing, 25, 205, box(20, 200, 100, 280) - box(40, 220, 84, 260))
    draw(editing, box(400, 200, 460, 260))
    do(editing, "cut", points=[(420, 220), (440, 220), (440, 240), (420, 240)])
    draw(editing, box(400, 260, 420, 280))


def uploaded(source, changeset):
    """The source with the changes, as pyosmium applies them, and ids as a server would give."""
    changes, result = osmium.MergeInputReader(), source.with_name("result.osm")
    content = changeset.as_osmchange().replace(b'ref="-', b'ref="9000000')
    changes.add_buffer(content.replace(b'id="-', b'version="1" id="9000000'), "osc")
    with osmium.io.Reader(source) as reader:
        writer = osmium.io.Writer(str(result))
        changes.apply_to_reader(reader, writer)
        writer.close()
    return result
