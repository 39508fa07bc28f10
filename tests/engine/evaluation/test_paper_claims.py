from pathlib import Path

import numpy as np
import pytest
import shapely
from shapely.affinity import rotate

from rooftrace.engine.evaluation import paper_claims
from rooftrace.engine.evaluation.assessment import Assessment
from rooftrace.engine.evaluation.bootstrap import DRAWS
from rooftrace.engine.evaluation.paper_claims import Claim
from rooftrace.engine.evaluation.paper_scores import Scores, as_rectangles
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.baselines.specs import PCM
from rooftrace.engine.outlines.buildings import Buildings

FRAME = shapely.box(0, 0, 400, 60)
ROOFS = shapely.box(np.arange(10) * 40 + 5, 10, np.arange(10) * 40 + 30, 40)
SAMPLES = [
    Sample(Path(f"{n}.png"), place, 400, 60, 0.3, ROOFS, FRAME)
    for place in ("town", "farms")
    for n in range(8)
]


def scores_finding(share, seed):
    rng = np.random.default_rng(seed)
    found = [Buildings(ROOFS, rng.uniform(0.6, 1, 10))[rng.random(10) < share] for _ in SAMPLES]
    findings = list(zip(SAMPLES, found, strict=True))
    return Scores(Assessment(findings, PCM.config, {"town": "urban", "farms": "rural"}))


@pytest.mark.parametrize(
    ("low", "high", "true_within", "verdict"),
    [
        (0.01, 0.05, (0, np.inf), "reproduced"),
        (-0.01, 0.05, (0, np.inf), "undecided"),
        (-0.05, -0.01, (0, np.inf), "contradicted"),
        (0.45, 0.55, (0.4, 0.5), "undecided"),
        (0.55, 0.6, (0.4, 0.5), "contradicted"),
        (0.3, 0.3, (0, np.inf), "undecided"),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, true_within, verdict):
    assert Claim.of("", np.linspace(low, high, 1 + DRAWS), true_within).verdict == verdict


def test_scores_before_any_draw_are_the_assessments_figures():
    scores = scores_finding(0.7, 0)
    figures = scores.assessment.figures
    for name in ("box_ap", "box_ar", "polygon_ap", "building_f1", "pixel_f1", "patch_precision"):
        assert scores.mean(name)[0] == pytest.approx(figures["mean"][name])
        assert scores.spread(name)[0] == pytest.approx(figures["std"][name])
        assert scores.in_area(name, "rural")[0] == pytest.approx(figures["areas"]["rural"][name])


def test_box_claims_follow_which_model_is_better_and_leave_a_missing_area_open():
    quads, masks, alone = scores_finding(0.6, 0), scores_finding(0.2, 1), scores_finding(0.95, 2)
    for claim in paper_claims.box_claims(quads, masks, alone):
        expected = "contradicted" if "without" in claim.statement else "reproduced"
        assert claim.verdict == ("undecided" if "suburban" in claim.statement else expected)


def test_as_rectangles_an_l_and_its_rectangle_are_the_same():
    rectangle = rotate(shapely.box(100, 15, 150, 45), 10, origin=(125, 30))
    ell = rectangle - rotate(shapely.box(130, 30, 160, 50), 10, origin=(125, 30))
    for truth, found in ((ell, rectangle), (rectangle, ell)):
        sample = Sample(Path("a.png"), "town", 400, 60, 0.3, np.array([truth]), FRAME)
        findings = [(sample, Buildings.of([found]))]
        before, after = (
            Scores(Assessment(each, PCM.config)).mean("polygon_ap")[0]
            for each in (findings, as_rectangles(findings))
        )
        assert before < 0.8 and after == pytest.approx(1)
