import numpy as np
import pytest

from everylabel import Hierarchy
from everylabel.inference import refine_labels
from everylabel.noise import apply_noise


@pytest.mark.parametrize("noise", [("poisson", 1), ("poisson", 2), ("relabel", 0.5), ("relabel", 0.9)])
def test_siblings_that_lie_far_apart_are_not_left_at_even_odds(noise):
    tree = Hierarchy.from_edges([("a", "root"), ("b", "root"), ("a1", "a"), ("a2", "a"), ("b1", "b"), ("b2", "b")])
    for rng in map(np.random.default_rng, range(3)):
        truth = rng.integers(4, size=300)
        features = 3 * rng.normal(size=(4, 32))[truth] + rng.normal(size=(300, 32))
        found = refine_labels(tree, features, apply_noise(tree, tree.leaf_nodes[truth], *noise))
        assert (found.columns[:, 0] == truth).mean() > 0.98
        # With about seven precise labels a leaf, the hidden ones cannot prove more than 0.9.
        assert found.probabilities[:, 0].mean() > (0.9 if noise == ("relabel", 0.9) else 0.95)


def test_a_few_precise_labels_are_enough_to_part_the_species_of_two_families():
    tree = Hierarchy.from_edges([(f"species {i}", f"family {i // 4}") for i in range(8)])
    truth = np.arange(240) % 8
    labels = np.where(np.arange(240) < 16, tree.leaf_nodes[truth], tree.index(f"family {i // 4}" for i in truth))
    for rng in map(np.random.default_rng, range(8)):
        means = rng.normal(size=(2, 128))[truth // 4] + 0.5 * rng.normal(size=(8, 128))[truth]
        found = refine_labels(tree, means + rng.normal(size=(240, 128)), labels)
        assert (found.columns[:, 0] == truth).mean() > 0.95


MISSES = pytest.mark.xfail(strict=True, reason="85% are flagged. The others are only doubted.")


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=MISSES), 2, pytest.param(3, marks=MISSES)])
def test_wrong_labels_in_tight_clusters_are_not_blamed_on_the_features(clusters, seed):
    tree = Hierarchy.from_edges([(f"species {i}", f"genus {i // 2}") for i in range(12)])
    features, truth = clusters(tree, 40, distance=4, width=64)
    labels = apply_noise(tree, truth, "relabel", 0.3, inaccuracy=0.1, seed=seed)
    flagged, is_wrong = refine_labels(tree, features, labels).flagged, ~tree.covers(labels, truth)
    assert flagged[is_wrong].mean() > 0.9
    assert not flagged[~is_wrong].any()


def test_most_are_found_where_the_clusters_lie_at_uneven_distances():
    tree, truth = Hierarchy.from_edges([(name, "root") for name in "abc"]), np.arange(90) % 3
    for rng in map(np.random.default_rng, range(4)):
        features = np.pad([[0, 10], [0, -10], [60, 0]], ((0, 0), (0, 62)))[truth] + 0.2 * rng.normal(size=(90, 64))
        labels = np.where(rng.random(90) < 0.2, (truth + rng.integers(1, 3, 90)) % 3, truth)
        assert (refine_labels(tree, features, tree.leaf_nodes[labels]).columns[:, 0] == truth).mean() > (
            labels == truth
        ).mean() + 0.05


@pytest.mark.parametrize("leaves", [2, 3, 6])
def test_tight_clusters_that_ignore_the_labels_flag_none(clusters, leaves):
    tree = Hierarchy.from_edges([(f"species {i}", "root") for i in range(leaves)])
    by_camera, truth = clusters(tree, 50, distance=4)
    for rng in map(np.random.default_rng, range(3)):
        assert not refine_labels(tree, by_camera, rng.permutation(truth)).flagged.any()
