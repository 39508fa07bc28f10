"""The training corpus, with what is known of each place's labels."""

from dataclasses import replace
from pathlib import Path

from rooftrace.engine.imagery.dataset import Sample, read_dataset

FOLDERS = ("train", "coarse/train", "cadastre/train")
#: Traced from masks, so touching roofs are one outline.
MERGED_ROOFS = ("accra", "christchurch", "inria", "massachusetts")
#: Ground footprints, split by parcel.
LOOSE_OUTLINES = ("chateaugiron", "pardubice")


def training_samples(corpus: Path) -> list[Sample]:
    """Everything that the shipped weights may learn from."""
    return [
        replace(
            sample,
            merged_roofs=sample.place in MERGED_ROOFS,
            loose_outlines=sample.place in LOOSE_OUTLINES,
        )
        for folder in FOLDERS
        for sample in read_dataset(corpus / folder)
    ]
