"""One training step of each of the papers' models at full size, from random weights.

python -m benchmarks.paper_sizes DATASET [DEVICE]
"""

import sys
from pathlib import Path

from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.models.baselines.specs import BASELINES
from rooftrace.engine.models.checkpoint import build_model
from rooftrace.engine.runtime.device import choose_device
from rooftrace.engine.training.loop import Trainer

if __name__ == "__main__":
    samples, device = read_dataset(Path(sys.argv[1])), choose_device(*sys.argv[2:])
    for spec in BASELINES:
        for name, config in (spec.sizes or {spec.name: spec.config}).items():
            model = build_model(config).to(device)
            trainer = Trainer(model, spec.recipe, seconds=None, steps=1)
            trainer.run(samples, lambda progress: None)
            weights = sum(each.numel() for each in model.parameters())
            loss, seconds = trainer.progress.curve[0]["joint"], trainer.progress.seconds
            print(f"{name}: {weights:,} weights, {seconds:.1f} s, loss {loss:.1f}", flush=True)
