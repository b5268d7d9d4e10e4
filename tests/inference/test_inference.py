import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from everylabel import Hierarchy, InputError
from everylabel.inference import problem, refine_labels
from everylabel.noise import apply_noise


def best_leaves(tree, found):
    return tree.leaf_nodes[found.columns[:, 0]]


def assert_well_formed(tree, labels, found):
    assert found.probabilities.dtype == np.float32
    assert found.columns.shape == found.probabilities.shape == (len(labels), min(16, len(tree.leaves)))
    assert all(len(set(row)) == len(row) for row in found.columns.tolist())
    assert (found.probabilities >= 0).all() and (found.probabilities.sum(axis=1) <= 1 + 1e-5).all()
    assert (np.diff(found.probabilities, axis=1) <= 0).all()
    assert ((found.wrong >= 0) & (found.wrong <= 1)).all()
    assert found.sizes.sum() == pytest.approx(len(labels))


def test_coarse_labels_get_their_leaves(tree, clusters):
    features, truth = clusters(tree)
    labels = apply_noise(tree, truth, "poisson", 1.5)
    found = refine_labels(tree, features, labels)
    assert np.mean(labels == truth) < 0.25
    assert np.mean(best_leaves(tree, found)[labels == 0] == truth[labels == 0]) > 0.95
    assert np.mean(best_leaves(tree, found) == truth) > 0.95
    assert_well_formed(tree, labels, found)


@pytest.mark.parametrize("inaccuracy", [0, 0.1, 0.3])
def test_wrong_labels_are_counted_and_flagged(tree, clusters, inaccuracy):
    features, truth = clusters(tree)
    labels = apply_noise(tree, truth, "relabel", 0.5, inaccuracy=inaccuracy)
    is_wrong = ~tree.covers(labels, truth)
    found = refine_labels(tree, features, labels)
    assert found.wrong_rate == pytest.approx(is_wrong.mean(), abs=0.02)
    assert np.mean(found.flagged != is_wrong) <= 0.1 * inaccuracy


def test_a_long_tail_keeps_its_precise_labels(tree, clusters):
    sizes = np.round(90 * 30 ** -np.linspace(0, 1, 24)).astype(int)
    features, truth = clusters(tree, sizes, distance=0.6)
    labels = apply_noise(tree, truth, "relabel", 0.5)
    found = refine_labels(tree, features, labels)
    assert np.mean(best_leaves(tree, found)[labels == truth] != truth[labels == truth]) < 0.01
    assert np.corrcoef(found.sizes, sizes)[0, 1] > 0.95


def test_leaves_without_images_attract_none(tree, clusters):
    features, truth = clusters(tree, [40, 0, 0] * 8)
    found = refine_labels(tree, features, apply_noise(tree, truth, "poisson", 2))
    assert np.mean(best_leaves(tree, found) == truth) > 0.97


def test_leaves_that_no_label_tells_apart_stay_equally_likely(pets, clusters):
    features, truth = clusters(pets)
    labels = np.where(truth == pets.index(["car"]), truth, pets.index(["animal"]))
    found = refine_labels(pets, features, labels)
    assert found.probabilities[labels != truth, :2] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("width", [8, 300])
def test_features_that_say_nothing_convince_of_nothing(tree, clusters, width):
    features, truth = clusters(tree, 10, distance=0, width=width)
    labels = apply_noise(tree, truth, "relabel", 0.5)
    found = refine_labels(tree, features, labels)
    assert not found.flagged.any()
    assert found.probabilities[labels != truth, 0].mean() < 0.4  # a blind guess in a genus has 0.25


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_neither_scale_nor_offset_matters(tree, clusters, scale):
    features, truth = clusters(tree, 10)
    labels = apply_noise(tree, truth, "relabel", 0.5)
    plain, scaled = refine_labels(tree, features, labels), refine_labels(tree, (features - 50) * scale, labels)
    assert scaled.probabilities == pytest.approx(plain.probabilities, abs=0.02)


def test_the_seed_fixes_the_result_and_inputs_stay_as_they_were(tree, clusters):
    features, truth = clusters(tree, 10)
    labels = apply_noise(tree, truth, "poisson", 1)
    features.flags.writeable = labels.flags.writeable = False
    first, second = (refine_labels(tree, features, labels, seed=3) for _ in range(2))
    assert np.array_equal(first.columns, second.columns) and np.array_equal(first.probabilities, second.probabilities)


def test_chunks_do_not_change_the_result(tree, clusters, monkeypatch):
    features, truth = clusters(tree, 15)
    labels = apply_noise(tree, truth, "relabel", 0.5, inaccuracy=0.1)
    whole = refine_labels(tree, features, labels)
    monkeypatch.setattr(problem, "BATCH_CELLS", 1)
    assert refine_labels(tree, features, labels).probabilities == pytest.approx(whole.probabilities, abs=0.02)


@st.composite
def awkward_problems(draw):
    """Any small DAG, with very few images, whose features may be constant or repeated."""
    count = draw(st.integers(1, 7))
    edges = [("a", "0"), ("b", "0")]
    for node in range(1, count):
        edges += [(str(node), str(parent)) for parent in draw(st.sets(st.integers(0, node - 1), min_size=1))]
    tree = Hierarchy.from_edges(edges)
    highest = draw(st.sampled_from([0, len(tree) - 1]))
    labels = np.array(draw(st.lists(st.integers(0, highest), min_size=1, max_size=12)))
    distinct = np.random.default_rng(0).normal(size=(draw(st.integers(1, 12)), draw(st.sampled_from([1, 2, 40]))))
    return tree, distinct[np.arange(len(labels)) % len(distinct)] * draw(st.sampled_from([0, 1, 100])), labels


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(awkward_problems())
def test_awkward_problems_still_give_probabilities(problem):
    tree, features, labels = problem
    found = refine_labels(tree, features, labels)
    assert_well_formed(tree, labels, found)
    is_outside = ~tree.leaves_under[labels].toarray()
    outside = (found.probabilities * np.take_along_axis(is_outside, found.columns, axis=1)).sum(axis=1)
    assert found.wrong == pytest.approx(outside, abs=1e-5)


@pytest.mark.parametrize(
    ("features", "message"),
    [(np.zeros((3, 4)), "3 rows of features for 2 labels"), (np.array([[0.0], [np.nan]]), "row 1 .* NaN")],
)
def test_unfit_features_are_refused(pets, features, message):
    with pytest.raises(InputError, match=message):
        refine_labels(pets, features, [0, 1])


def test_the_inference_needs_no_torch():
    check = "import sys, everylabel.inference; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize("seed", range(6))
def test_wrong_coarse_labels_in_clear_clusters_are_not_put_down_to_blunt_features(tree, clusters, seed):
    features, truth = clusters(tree, distance=3, width=900)
    found = refine_labels(tree, features, apply_noise(tree, truth, "poisson", 2, inaccuracy=0.1, seed=seed), seed)
    assert np.mean(best_leaves(tree, found) == truth) > 0.97
