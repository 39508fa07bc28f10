from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.evaluation.scoring import by_place, detect_samples, figures
from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.models.batch import Evidence
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.checkpoint import build_model, load_model, save_model
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.recipe import GENERAL, Recipe
from rooftrace.engine.training.consistency import Motion, consistency_loss
from rooftrace.engine.training.crops import CropSampler
from rooftrace.engine.training.distil import Teacher
from rooftrace.engine.training.progress import Progress
from rooftrace.engine.training.run import TrainingRun, train_checkpoint, train_model

QUICK = replace(GENERAL, batches=((2, 96),), accumulate=1)


@pytest.fixture
def untrained(tmp_path, dataset):
    torch.manual_seed(0)
    path = tmp_path / "untrained.safetensors"
    save_model(build_model(ModelConfig("unet", "test_convnext", 16, context=True)), path, {})
    return TrainingRun(path, read_dataset(dataset), steps=8, recipe=QUICK, threshold=0.1)


def weights_of(run):
    return train_model(run, id)[0].state_dict()


def same(first, second):
    return all(map(torch.equal, first.values(), second.values()))


def test_a_short_run_really_improves_a_model(untrained):
    def pixel_f1(model):
        matched = by_place(detect_samples(Detector(model), untrained.samples))
        return figures(matched, 0.1)["mean"]["pixel_f1"]

    recipe = Recipe(0.02, 1, 0.3, 0.3, ((3, 96),), optimiser="muon")
    trained, history = train_model(replace(untrained, steps=120, recipe=recipe), id)
    assert history["steps"] == 120
    assert pixel_f1(load_model(untrained.start)) < 0.3 and pixel_f1(trained) > 0.6


def test_a_seed_repeats_its_run_whoever_makes_the_batches(untrained):
    first = weights_of(untrained)
    assert same(first, weights_of(replace(untrained, loader_workers=2)))
    assert not same(first, weights_of(replace(untrained, seed=1)))


def test_a_resumed_run_ends_where_an_unbroken_one_does(untrained, tmp_path):
    def stop(progress):
        if progress.steps == 5:
            raise KeyboardInterrupt

    whole, broken, steps = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors", []
    train_checkpoint(untrained, whole)
    with pytest.raises(KeyboardInterrupt):
        train_checkpoint(untrained, broken, stop)
    train_checkpoint(untrained, broken, lambda progress: steps.append(progress.steps))
    assert steps == [5, 6, 7, 8]
    assert same(load_model(whole).state_dict(), load_model(broken).state_dict())


def test_a_run_stops_before_a_step_that_would_overrun():
    assert not Progress(60, seconds=40, steps=2).finished
    assert Progress(60, seconds=50, steps=2).finished
    assert Progress(60, budget_steps=2, seconds=1, steps=2).finished


def test_the_teachers_loss_is_level_at_its_own_answer_only(dataset):
    model = load_model(SHIPPED["tqr"])
    teacher = Teacher(model)
    images = CropSampler(read_dataset(dataset), model.config, GENERAL, 0).batch(2, 96).images

    def slope(output):
        output = output.float().requires_grad_()
        teacher.loss(images, model.evidence(output)).backward()
        return output.grad.abs().sum()

    assert slope(teacher.trunk(images)) < 0.01 * slope(teacher.trunk(images.flip(0)))


@given(st.integers(0, 1000))
def test_only_an_answer_that_follows_the_motion_is_consistent(seed):
    torch.manual_seed(seed)
    motion, maps = Motion.at_random(), torch.randn(1, 2, 96, 96) * 4
    assert consistency_loss(Evidence(maps), Evidence(motion.apply(maps)), motion) < 1e-6
    assert consistency_loss(Evidence(maps), Evidence(motion.apply(maps.roll(1, 3))), motion) > 1
