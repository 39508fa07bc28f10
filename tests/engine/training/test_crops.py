from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from PIL import Image

from rooftrace.engine.imagery.dataset import Sample, read_dataset
from rooftrace.engine.imagery.practice import generate_town
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.checkpoint import load_model
from rooftrace.engine.models.recipe import GENERAL
from rooftrace.engine.models.specs import PRESETS
from rooftrace.engine.outlines.geometry import quads_of
from rooftrace.engine.outlines.rasterise import fill
from rooftrace.engine.training.crops import CropSampler
from rooftrace.engine.training.pasting import Crop, paste

UNMIXED = replace(GENERAL, paste_share=0, rescaling=0, zoom_share=0, mosaic_share=0)


def gradient_on_trunk_output(model, batch):
    dense = model.trunk(batch.images).detach().requires_grad_()
    sum(model.losses(dense, batch).values()).backward()
    assert dense.grad.isfinite().all()
    return dense.grad.abs().sum(dim=1)


def test_bare_ground_teaches_only_where_it_is_known(detector, dataset):
    batch = CropSampler(read_dataset(dataset), PRESETS["tqr"], GENERAL, 0).batch(2, 128)
    bare = replace(batch, maps=batch.maps * 0, quads=[each[:0] for each in batch.quads])
    assert gradient_on_trunk_output(detector.model, bare).sum() > 0
    assert gradient_on_trunk_output(detector.model, replace(bare, known=bare.known * 0)).sum() == 0


@pytest.mark.parametrize(("merged_roofs", "bent"), [(True, True), (True, False), (False, True)])
def test_only_a_masks_ragged_outline_hides_where_its_roof_ends(
    detector, dataset, merged_roofs, bent
):
    ragged = merged_roofs and bent
    block = shapely.box(125, 93, 195, 163)
    outline = block - shapely.box(143, 93, 195, 145) if bent else block
    sample = replace(
        read_dataset(dataset)[0], outlines=np.array([outline]), merged_roofs=merged_roofs
    )
    recipe = UNMIXED
    batch = CropSampler([sample], PRESETS["tqr"], recipe, 0).batch(1, 384)
    building, border = batch.maps[0].bool()
    assert building.sum() == pytest.approx(outline.area, rel=0.05)
    assert len(batch.quads[0]) == (not ragged)
    assert batch.parted[0, 0, border].all() and batch.known.all()
    assert (batch.parted[0, 0, building & ~border] == (not ragged)).all()

    def loss(borders):
        torch.manual_seed(0)
        changed = replace(batch, maps=torch.stack([building, borders]).float()[None])
        return sum(detector.model.losses(output, changed).values())

    with torch.no_grad():
        output = detector.model.trunk(batch.images)
        assert (loss(border) == loss(border | building)) == ragged


def test_the_joint_loss_reaches_every_stage(dataset):
    model = load_model(SHIPPED["tqr"])
    batch = CropSampler(read_dataset(dataset), PRESETS["tqr"], GENERAL, 0).batch(2, 128)
    sum(model.losses(model.trunk(batch.images), batch).values()).backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize("seed", range(5))
def test_pasting_labels_every_roof_that_it_shows_and_spoils_none(seed):
    def crop(outlines, roof_colour):
        pixels = np.zeros((320, 320, 3), np.uint8)
        fill(pixels, outlines, roof_colour)
        return Crop(
            pixels,
            np.ones((320, 320), np.uint8),
            outlines,
            quads_of(outlines),
            np.ones(len(outlines), bool),
        )

    own = crop(generate_town(320, 320, seed)[1][::3], (255, 0, 0))
    donor = crop(generate_town(320, 320, seed + 10)[1], (0, 255, 0))
    result, expected = paste(own, donor, np.random.default_rng(seed)), own.pixels.copy()
    added = result.outlines[len(own.outlines) :]
    fill(expected, added, (0, 255, 0))
    assert 0 < len(added) == len(result.quads) - len(own.quads)
    assert np.array_equal(result.pixels, expected)


def test_a_cadastre_teaches_the_mask_and_no_instances(dataset):
    samples = [replace(sample, loose_outlines=True) for sample in read_dataset(dataset)]
    batch = CropSampler(samples, PRESETS["tqr"], UNMIXED, 0).batch(2, 128)
    building, border = batch.maps.bool().unbind(dim=1)
    assert not any(map(len, batch.quads))
    assert batch.known[:, 0][building].mean() > 0.5 and batch.known[:, 0][border].mean() < 0.1
    assert not batch.parted[:, 0][building & ~border].any()


@pytest.mark.parametrize("seed", range(4))
def test_mosaics_zooms_and_pasting_keep_labels_on_their_roofs(tmp_path, seed):
    outlines = np.array([shapely.box(30, 40, 130, 120), *generate_town(320, 320, seed)[1][-9:]])
    pixels = np.full((320, 320, 3), 20, np.uint8)
    fill(pixels, outlines, (250, 250, 250))
    Image.fromarray(pixels).save(tmp_path / "a.png")
    sample = Sample(tmp_path / "a.png", "a", 320, 320, 0.3, outlines, shapely.box(0, 0, 320, 320))
    shares = dict.fromkeys(("mosaic_share", "zoom_share", "paste_share"), 0.6)
    recipe = replace(GENERAL, augmentation=0, harsh_share=0, repaint_share=0, **shares)
    batch = CropSampler([sample], PRESETS["tqr"], recipe, seed).batch(4, 192)
    bright, building = batch.images[:, 0] > 135, batch.maps[:, 0].bool()
    assert (bright & building).sum() / (bright | building).sum() > 0.95
    middles = [quads.mean(dim=1).long().clamp(0, 191).T for quads in batch.quads]
    on_roofs = torch.cat([each[y, x] for each, (x, y) in zip(building, middles, strict=True)])
    assert on_roofs.float().mean() > 0.9
