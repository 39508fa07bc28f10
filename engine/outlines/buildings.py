"""The one result type."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely


@dataclass(frozen=True)
class Buildings:
    """Outlines, an (N,) array of shapely polygons in pixels, and their (N,) scores in 0-1."""

    outlines: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, outlines: Iterable[Any] = (), scores: Iterable[float] | None = None) -> Buildings:
        """From any polygons. With no `scores`, each scores 1."""
        shapes = np.fromiter(outlines, dtype=object)
        return cls(shapes, np.ones(len(shapes)) if scores is None else np.fromiter(scores, float))

    @classmethod
    def join(cls, parts: Iterable[Buildings]) -> Buildings:
        """All the parts, in order."""
        parts = [cls.of(), *parts]
        return cls(
            np.concatenate([part.outlines for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Buildings:
        """The reverse of `to_bytes`."""
        saved = np.load(io.BytesIO(content))
        wkb, ends = saved["wkb"].tobytes(), saved["ends"].tolist()
        pieces = [wkb[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return cls(shapely.from_wkb(np.array(pieces, dtype=object)), saved["scores"])

    def to_bytes(self) -> bytes:
        """An .npz file of well-known binary and scores, which loses nothing."""
        pieces, file = shapely.to_wkb(self.outlines), io.BytesIO()
        ends = np.cumsum([len(piece) for piece in pieces], dtype=np.int64)
        np.savez(file, wkb=np.frombuffer(b"".join(pieces), np.uint8), ends=ends, scores=self.scores)
        return file.getvalue()

    def __len__(self) -> int:
        return len(self.outlines)

    def __getitem__(self, selection: np.ndarray | slice) -> Buildings:
        return Buildings(self.outlines[selection], self.scores[selection])

    def above(self, threshold: float) -> Buildings:
        """Those that score `threshold` or more."""
        return self[self.scores >= threshold]

    def moved(self, scale: Any = 1.0, offset: Any = 0.0) -> Buildings:
        """Map every point to `point * scale + offset`; each is a number or an (x, y) pair."""
        return Buildings(
            shapely.transform(self.outlines, lambda xy: xy * scale + offset), self.scores
        )
