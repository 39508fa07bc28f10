import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from pycocotools.coco import COCO

from rooftrace.annotations.exchange.chips import LabelledScene, plan_chips
from rooftrace.annotations.exchange.dataset_writing import DATASET_FORMATS, write_dataset
from rooftrace.annotations.exchange.datasets import read_any_dataset
from rooftrace.annotations.exchange.formats.coco import coco_document
from rooftrace.annotations.store.labels import Item, Labels, Status
from rooftrace.engine.imagery.classes import UnclearClasses
from rooftrace.engine.imagery.practice import PLACE
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.runtime.errors import RooftraceError

HOUSES, CAR = [shapely.box(8, 8, 24, 24), shapely.box(32, 8, 56, 24)], shapely.box(8, 40, 16, 56)


def picture(path, value=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((64, 64, 3), 90, np.uint8) if value is None else value).save(path)


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def areas(samples):
    return [sorted(shapely.area(sample.outlines).round()) for sample in samples]


@pytest.mark.parametrize(
    ("file", "image"),
    [
        ("train/_annotations.coco.json", "train/a.jpg"),
        ("annotations/instances_train.json", "images/train/a.jpg"),
    ],
)
def test_coco_gives_its_buildings_but_no_car_and_no_crowd(tmp_path, file, image):
    crowd, entry = shapely.box(32, 32, 64, 64), {"file_name": "a.jpg", "width": 64, "height": 64}
    document = coco_document([(entry, np.array([*HOUSES, CAR, crowd, HOUSES[0]]))])
    document["categories"] += [{"id": 0, "name": "objects"}, {"id": 2, "name": "car"}]
    document["annotations"][0]["image_id"] = "1"
    document["annotations"][2]["category_id"] = 2
    document["annotations"][3]["iscrowd"] = 1
    text(tmp_path / file, json.dumps(document))
    picture(tmp_path / image)
    (sample,) = read_any_dataset(tmp_path, 0.3)
    assert areas([sample]) == [[256, 384]] and sample.place == "train"
    assert sample.complete.equals(sample.frame - crowd) and not sample.merged_roofs
    assert areas(read_any_dataset(tmp_path, 0.3, ["car"])) == [[128]]


def test_the_source_says_whether_roofs_are_merged_or_loose(tmp_path):
    entries = [{"file_name": "a.png", "width": 64, "height": 64, "gsd": 0.3} for _ in range(3)]
    entries[1] |= {"merged_roofs": True, "loose_outlines": False}
    document = coco_document([(entry, np.array(HOUSES[:1])) for entry in entries])
    document["info"] = {"loose_outlines": True}
    document["annotations"][2]["segmentation"] = {"size": [64, 64], "counts": [640, 640, 2816]}
    text(tmp_path / "annotations.json", json.dumps(document))
    picture(tmp_path / "a.png")
    facts = [(each.merged_roofs, each.loose_outlines) for each in read_any_dataset(tmp_path)]
    assert facts == [(False, True), (True, False), (True, True)]


def test_yolo_folders_decide_their_classes_once_and_need_no_file_for_bare_ground(tmp_path):
    for name in "abc":
        picture(tmp_path / "images" / "train" / f"{name}.jpg")
    car = "0 0.1875 0.75 0.125 0.25\n"
    text(tmp_path / "labels/train/a.txt", car + "1 0.125 0.125 0.375 0.125 0.375 0.375\n")
    text(tmp_path / "labels/train/b.txt", car)
    with pytest.raises(RooftraceError, match="--gsd"):
        read_any_dataset(tmp_path)
    with pytest.raises(UnclearClasses, match=r"0 \(2\), 1 \(1\)"):
        read_any_dataset(tmp_path, 0.3)
    assert areas(read_any_dataset(tmp_path, 0.3, ["1"])) == [[128], [], []]
    text(tmp_path / "data.yaml", "names: [car, building]")
    assert areas(read_any_dataset(tmp_path, 0.3)) == [[128], [], []]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("{}.jpg", "{}_mask.png"),
        ("train/{}.tif", "train_labels/{}.tif"),
    ],
)
def test_images_beside_masks(tmp_path, image, mask):
    values = np.zeros((64, 64), np.uint8)
    values[8:24, 8:24] = values[8:24, 32:56] = 255
    for name, marked in (("a", values), ("b", values * 0)):
        picture(tmp_path / image.format(name))
        picture(tmp_path / mask.format(name), marked)
    picture(tmp_path / "test" / "unlabelled.jpg")
    samples = read_any_dataset(tmp_path, 0.3)
    assert areas(samples) == [[256, 384], []] and samples[0].merged_roofs
    picture(tmp_path / image.format("c"))
    with pytest.raises(RooftraceError, match=r"c\.\w+ has no label file"):
        read_any_dataset(tmp_path, 0.3)


def test_a_16_bit_geotiff_beside_its_geojson(town, tmp_path):
    profile = {"crs": PLACE.crs, "transform": PLACE.transform, "dtype": "uint16"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 512, 384, 3, **profile) as file:
        file.write(town.pixels.transpose(2, 0, 1).astype(np.uint16))
    shapes = shapely.MultiPolygon(list(PLACE.to_map(town.outlines)))
    text(tmp_path / "a.geojson", shapely.to_geojson(shapes))
    (sample,) = read_any_dataset(tmp_path)
    assert sample.gsd == town.scene.gsd and np.array_equal(sample.pixels(), town.pixels)
    assert shapely.hausdorff_distance(sample.outlines, town.outlines).max() < 0.1


COURTYARD = shapely.box(10, 300, 60, 350) - shapely.box(25, 315, 45, 335)


def labelled(scene, outlines, complete, name="town"):
    items = [Item(str(n), Status.DRAWN, outline) for n, outline in enumerate(outlines)]
    items.append(Item("done", Status.DONE, complete))
    return LabelledScene(name, scene, Labels(1, {item.id: item for item in items}))


@pytest.mark.parametrize("format", DATASET_FORMATS)
def test_a_dataset_holds_only_complete_ground_and_reads_back(town, tmp_path, format):
    west = shapely.box(0, 0, 300, 384)
    outlines = [*town.outlines[~shapely.intersects(town.outlines, COURTYARD)], COURTYARD]
    chips = plan_chips([labelled(town.scene, outlines, west)], 128)
    write_dataset(chips, tmp_path, format)
    samples = read_any_dataset(tmp_path, 0.3)
    assert [sample.place for sample in samples] == ["train"] * 7 + ["val"] * 2
    assert sum(sample.pixels().any(axis=2).sum() for sample in samples) == west.area
    area = sum(shapely.area(sample.outlines).sum() for sample in samples)
    wanted = (shapely.union_all(outlines) & west).area
    assert area == pytest.approx(wanted, rel=0.1 if format == "yolo-obb" else 0.01)
    for path in tmp_path.glob("*/labels/*.txt"):
        for row in map(str.split, path.read_text().splitlines()):
            assert row[0] == "0" and all(0 <= float(value) <= 1 for value in row[1:])
            assert len(row) == 9 if format == "yolo-obb" else len(row) % 2 and len(row) > 6


@pytest.mark.filterwarnings("ignore:__array__")
def test_pycocotools_paints_each_building_where_the_chip_shows_it(town, tmp_path):
    chips = plan_chips([labelled(town.scene, [COURTYARD], town.scene.frame)], 256)
    write_dataset(chips, tmp_path, "coco")
    (coco,) = [c for c in map(COCO, tmp_path.glob("*/annotations.json")) if c.anns]
    (annotation,) = coco.anns.values()
    assert annotation["bbox"] == [10, 44, 50, 50]
    assert coco.annToMask(annotation).sum() == pytest.approx(COURTYARD.area, rel=0.01)
    (file,) = tmp_path.glob(f"*/{coco.imgs[annotation['image_id']]['file_name']}")
    assert np.array_equal(np.asarray(Image.open(file))[:128], town.pixels[256:, :256])


def test_no_ground_is_in_both_splits_where_scenes_overlap(town, tmp_path):
    later = shutil.copy(town.path, tmp_path / "later.tif")
    with rasterio.open(later, "r+") as file:
        file.transform = PLACE.transform @ Affine.translation(50, 30)
    scenes = {"town": town.scene, "later": open_scene(later)}
    chips = plan_chips([labelled(s, [], s.frame, name) for name, s in scenes.items()], 128)
    grounds = {"train": [], "val": []}
    for chip in chips:
        grounds[chip.split].append(chip.source.scene.grid.to_map(chip.ground, PLACE.crs))
    training, validation = map(shapely.union_all, grounds.values())
    assert (training & validation).area < 0.01 and 0 < validation.area < training.area


def test_the_command_writes_what_evaluate_reads_and_replaces_only_on_request(
    rooftrace, town, tmp_path
):
    out, labels = tmp_path / "out", tmp_path / "a.geojson"
    assert "Too little ground" in rooftrace("dataset", "--out", out).err
    text(labels, shapely.to_geojson(shapely.MultiPolygon(list(PLACE.to_map(town.outlines)))))
    rooftrace("import", town.path, labels, "--covers", "scene")
    assert "train: 3 chips" in rooftrace("dataset", "--out", out).out
    figures = json.loads(rooftrace("evaluate", out / "train", "--model", "tqr", "--json").out)
    assert figures["tqr"]["mean"]["building_f1"] > 0.8
    text(out / "notes.txt", "mine")
    assert "--overwrite" in rooftrace("dataset", "--out", out, "--format", "masks").err
    assert rooftrace("dataset", "--out", out, "--format", "masks", "--overwrite").status == 0
    assert not list(out.rglob("*.json")) and (out / "notes.txt").exists()
    picture(out / "val" / "scene.tif")
    text(tmp_path / "a.txt", "")
    rooftrace("import", out / "val" / "scene.tif", tmp_path / "a.txt")
    assert "is an input" in rooftrace("dataset", "--out", out, "--overwrite").err
