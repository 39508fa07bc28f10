import numpy as np
import pytest

from rooftrace.engine.evaluation import bootstrap
from rooftrace.engine.evaluation.matching import Tally
from rooftrace.engine.evaluation.ranking import IOUS, Ranking


def random_ranking(rng):
    count = rng.integers(0, 30)
    verdicts = rng.choice([1, 0, np.nan], (len(IOUS), count), p=[0.5, 0.4, 0.1])
    return Ranking(rng.random(count), verdicts, int(count + rng.integers(1, 9)))


@pytest.mark.parametrize("seed", range(5))
def test_weights_give_the_figures_of_pictures_repeated_so_often(seed):
    rng = np.random.default_rng(seed)
    rankings = [random_ranking(rng) for _ in range(6)]
    weights = rng.multinomial(6, [1 / 6] * 6, 10)
    precisions = bootstrap.average_precision(rankings, weights)
    recalls = bootstrap.average_recall(rankings, weights)
    for counts, precision, recall in zip(weights, precisions, recalls, strict=True):
        repeated = Ranking.join([rankings[n] for n in np.repeat(np.arange(6), counts)]).figures()
        assert (precision, recall) == pytest.approx((repeated["ap"], repeated["ar"]))


def test_draws_keep_each_places_weight_and_give_a_means_standard_error():
    weights = bootstrap.draw_weights(["a", "b", "a", "a", "c", "c"])
    assert (weights[0] == 1).all() and (weights[:, 1] == 1).all()
    assert np.allclose(weights[:, [0, 2, 3]].sum(axis=1), 3)
    values = np.array([1.0, 4, 10])
    means = weights[1:, [0, 2, 3]] @ values / 3
    assert means.std() == pytest.approx(values.std(ddof=1) / 3**0.5, rel=0.08)


def test_tallies_are_summed_before_the_figure_is_taken():
    tallies, weights = [Tally(1, 1, 0), Tally(6, 0, 2)], np.array([[1, 1], [2, 0]])
    precisions = bootstrap.tally_figure(lambda tally: tally.precision, tallies, weights)
    assert precisions.tolist() == [7 / 8, 0.5]
