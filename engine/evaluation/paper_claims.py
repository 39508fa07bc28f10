"""What the two papers claim, and whether our figures bear it out."""

import math
from dataclasses import dataclass

import numpy as np

from rooftrace.engine.evaluation.assessment import AREA_TYPES
from rooftrace.engine.evaluation.bootstrap import DRAWS, Interval
from rooftrace.engine.evaluation.paper_scores import Scores

_ABOVE_ZERO = (0.0, math.inf)
_NOT_MEASURED = np.full(1 + DRAWS, np.nan)


@dataclass(frozen=True)
class Claim:
    """A statement, our figure for it, and the range of that figure in which it is true."""

    statement: str
    #: None if it could not be measured.
    measured: Interval | None
    true_within: tuple[float, float]

    @classmethod
    def of(
        cls, statement: str, figure: np.ndarray, true_within: tuple[float, float] = _ABOVE_ZERO
    ) -> "Claim":
        """From a (1 + DRAWS,) figure. If no draw differs, there were too few pictures to tell."""
        measurable = np.isfinite(figure).all() and np.ptp(figure) > 1e-9
        return cls(statement, Interval.of(figure) if measurable else None, true_within)

    @property
    def verdict(self) -> str:
        """Reproduced if the whole interval agrees, contradicted if none of it does."""
        least, most = self.true_within
        if self.measured and least < self.measured.low and self.measured.high < most:
            return "reproduced"
        if self.measured and (self.measured.high < least or most < self.measured.low):
            return "contradicted"
        return "undecided"


def box_claims(with_quads: Scores, with_masks: Scores, alone: Scores) -> list[Claim]:
    """TQR-Net's table, from the box branch of each of the three region models."""
    claims = []
    for baseline, title in ((with_masks, "with"), (alone, "without")):
        for name, label in (("box_ap", "AP"), ("box_ar", "AR")):
            for area in AREA_TYPES:
                gain = with_quads.in_area(name, area) - baseline.in_area(name, area)
                statement = f"Box {label} is above Mask R-CNN's {title} masks, {area}"
                claims.append(Claim.of(statement, gain))
    for name, label, points in (("box_ap", "AP", 3.7), ("box_ar", "AR", 5.5)):
        gain = with_quads.in_area(name, "rural") - with_masks.in_area(name, "rural")
        statement = f"The rural gain in box {label} over masks is {points} points or more"
        claims.append(Claim.of(statement, gain, (points / 100, math.inf)))
    return claims


def contour_claims(quads: Scores, masks: Scores, boxes: Scores) -> list[Claim]:
    """What TQR-Net's paper says in words. The scores are against rectangles."""
    quad_ap = quads.mean("polygon_ap")
    return [
        Claim.of(
            "Quads beat upright boxes in AP as rectangles", quad_ap - boxes.mean("polygon_ap")
        ),
        Claim.of("Quads beat masks in AP as rectangles", quad_ap - masks.mean("polygon_ap")),
        Claim.of("Quads take less time and memory than masks", _NOT_MEASURED),
    ]


def unet_claims(unet: Scores, pcm: Scores) -> list[Claim]:
    """The second paper's results. Its figures are means over places, by pixels."""
    unet_f1, pcm_precision = unet.mean("pixel_f1"), pcm.mean("pixel_precision")
    patch_precision = pcm.mean("patch_precision")
    lead = {
        area: unet.in_area("pixel_f1", area) - pcm.in_area("pixel_f1", area) for area in AREA_TYPES
    }
    return [
        Claim.of("U-net's pixel F1 is above PCM's", unet_f1 - pcm.mean("pixel_f1")),
        Claim.of("U-net's pixel F1 is 82.6 or more", unet_f1, (0.826, math.inf)),
        Claim.of(
            "PCM's F1 varies more between places than U-net's",
            pcm.spread("pixel_f1") - unet.spread("pixel_f1"),
        ),
        Claim.of("U-net leads by more in rural than in urban areas", lead["rural"] - lead["urban"]),
        Claim.of("PCM is more precise by patches than by pixels", patch_precision - pcm_precision),
        Claim.of("PCM's precision by pixels is 46.5, within 5", pcm_precision, (0.415, 0.515)),
        Claim.of("PCM's precision by patches is 68.1, within 5", patch_precision, (0.631, 0.731)),
    ]
