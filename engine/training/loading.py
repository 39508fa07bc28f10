"""The stream of batches. Each depends only on the seed and its step, whoever makes it."""

import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from rooftrace.engine.models.batch import Batch
from rooftrace.engine.training.crops import CropSampler, PackedBatch

_MOST_WORKERS = 14
_CACHED_BATCHES = 64


class StepBatches(Dataset):
    """Item `step` is that step's whole batch, of `factor` times the recipe's crops."""

    def __init__(self, sampler: CropSampler, seed: int, factor: int) -> None:
        self.sampler, self.seed, self.factor = sampler, seed, factor

    def __getitem__(self, step: int) -> PackedBatch:
        sizes = self.sampler.recipe.batches
        count, side = sizes[step % len(sizes)]
        self.sampler.rng = np.random.default_rng([self.seed, step])
        return self.sampler.packed_batch(count * self.factor, side)


def default_workers(device: torch.device) -> int:
    """A CPU's cores are better spent on the network, and only Linux forks safely."""
    if device.type != "cuda" or sys.platform != "linux":
        return 0
    return min(len(os.sched_getaffinity(0)) - 1, _MOST_WORKERS)


def load_batches(
    batches: StepBatches, first_step: int, device: torch.device, workers: int
) -> Iterator[Batch]:
    """Batches on `device`, without end."""
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=workers,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork" if workers else None,
    )
    threads = cv2.getNumThreads()
    if workers:
        batches.sampler.preload()
        cv2.setNumThreads(1)  # A forked process would wait for threads that it does not have.
    stream = iter(loader)
    cv2.setNumThreads(threads)
    for packed in stream:
        yield packed.unpack(device)


def with_cached_features(
    batches: Iterator[Batch], encode: Callable[[Tensor], Tensor], replays: int
) -> Iterator[tuple[Batch, Tensor]]:
    """Each batch with its encoder's features, and after it `replays` earlier ones at random."""
    cache: deque[tuple[Batch, Tensor]] = deque(maxlen=_CACHED_BATCHES)
    for batch in batches:
        cache.append((batch, encode(batch.images)))
        yield cache[-1]
        for index in torch.randperm(len(cache) - 1)[:replays].tolist():
            yield cache[index]
