import numpy as np
import pytest
from scipy import optimize, stats

from everylabel.common.messages import InputError
from everylabel.studies.flickr.fits import MODELS, compare, fit, log_chances, map_depths
from everylabel.studies.flickr.settings import Empirical

SIZE = 60


def draw(model, level, shift, shape, rng):
    return shift + (rng.geometric(1 - level, shape) - 1 if model == "geometric" else rng.poisson(level, shape))


def in_groups(depths):
    return np.array([np.bincount(row, minlength=SIZE) for row in depths])


@pytest.mark.parametrize(
    ("model", "level", "shift"), [("geometric", 0.6, 4), ("geometric", 0.3, 0), ("poisson", 3.5, 3), ("poisson", 1, 6)]
)
def test_known_parameters_are_recovered_and_the_true_model_wins(model, level, shift):
    groups = in_groups(draw(model, level, shift, (100, 500), np.random.default_rng(0)))
    own = next(row for row in compare(groups, 200, seed=0) if row["model"] == model)
    assert (own["shift"], own["below"], own["better"], own["images"]) == (shift, 0, model, 50_000)
    assert own["level"] == pytest.approx(level, rel=0.01)
    assert own["distance"] < 0.01


def test_a_few_shallow_images_do_not_pull_the_shift_down():
    rng = np.random.default_rng(1)
    depths = np.concatenate([draw("geometric", 0.6, 4, 19_000, rng), rng.integers(0, 4, 1000)])
    found = fit("geometric", np.bincount(depths))
    assert (found.shift, found.below, found.level) == (4, 0.05, pytest.approx(0.6, abs=0.01))
    assert fit("geometric", np.bincount(depths), most_below=0).shift == 0


def test_a_shift_cannot_win_by_leaving_out_the_images_below_it():
    depths = draw("poisson", 5, 0, 20_000, np.random.default_rng(2))
    poisson = fit("poisson", np.bincount(depths))
    tail = depths[depths >= 7] - 7
    assert stats.geom.logpmf(tail + 1, 1 / (1 + tail.mean())).mean() > poisson.log_likelihood  # the trap is real
    assert fit("geometric", np.bincount(depths), most_below=0.9).log_likelihood < poisson.log_likelihood - 0.05


@pytest.mark.parametrize("model", MODELS)
def test_the_closed_form_equals_a_numerical_search_with_scipys_distributions(model):
    counts = np.array([0, 3, 0, 12, 90, 160, 210, 120, 140, 40, 9, 0, 4])
    depths = np.arange(len(counts))

    def chances(shift, level, below):
        law = stats.geom(1 - level, loc=shift - 1) if model == "geometric" else stats.poisson(level, loc=shift)
        return np.where(depths < shift, below / shift, (1 - below) * law.pmf(depths))

    def search(shift):
        bounds = [(0.01, 0.99 if model == "geometric" else 9), (1e-9, 0.5)]
        cost = lambda x: -np.average(np.log(chances(shift, *x)), weights=counts)  # noqa: E731
        return optimize.minimize(cost, [0.5, 0.05], bounds=bounds, method="Nelder-Mead"), shift

    best, shift = min(map(search, range(1, 5)), key=lambda result: result[0].fun)  # 13% lie below a shift of 5
    found = fit(model, counts)
    assert (found.shift, found.level, found.below) == pytest.approx((shift, *best.x), abs=1e-3)
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    expected = chances(shift, *best.x)
    assert found.distance == pytest.approx(
        (abs(counts / counts.sum() - expected).sum() + 1 - expected.sum()) / 2, abs=1e-3
    )
    assert np.exp(log_chances(model, *found[:3], 200)).sum() == pytest.approx(1)


def test_intervals_cover_the_truth_although_every_text_is_repeated():
    rng = np.random.default_rng(3)
    rows = [compare(25 * in_groups(draw("geometric", 0.5, 3, (60, 5), rng))[:, :25], 100, 0)[0] for _ in range(80)]
    assert 0.87 <= np.mean([row["level_low"] <= 0.5 <= row["level_high"] for row in rows]) < 1


def test_one_depth_alone_favours_neither_model_and_a_few_texts_get_no_fit():
    groups = np.tile([0, 0, 5, 0], (30, 1))
    assert [(row["shift"], row["distance"], row["better"]) for row in compare(groups, 100, 0)] == [
        (2, 0, "neither")
    ] * 2
    assert compare(1000 * groups[:19], 100, 0) == []


def test_depths_are_carried_to_another_hierarchy():
    #        depth 0  1  2  3  4  5  6  7  8  9  10  11
    images = [1, 0, 0, 1, 2, 0, 4, 0, 0, 2, 4, 6]
    scaled, sentence = map_depths(images, 2, Empirical(field="title"))  # the borders lie at 4.75 and 8.25
    assert scaled == pytest.approx([0.2, 0.2, 0.6])
    assert "3 or less is the root, and 10 or more is the greatest depth, 2" in sentence
    assert map_depths(images, 4, Empirical(field="title", mapping="same"))[0] == pytest.approx([0.05, 0, 0, 0.05, 0.9])
    with pytest.raises(InputError, match="no record of the Flickr text has a noun in its tags"):
        map_depths([0, 0], 2, Empirical(field="tags"))
