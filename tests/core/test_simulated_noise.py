"""Noise that depends on the image or its class, and the community taxon."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dags import dags

from everylabel import Hierarchy, InputError
from everylabel.annotations.majority import community_taxon
from everylabel.noise import apply_noise
from everylabel.noise.simulated import simulate_crowd

#   bird ─┬─ gull ─┬─ herring      Species of a genus look alike. No image shows the dodo.
#         │        └─ lesser
#         ├─ tern ─┬─ arctic
#         │        └─ common
#         └─ dodo
GENERA = {"herring": "gull", "lesser": "gull", "arctic": "tern", "common": "tern"}
TREE = Hierarchy.from_edges([*GENERA.items(), ("gull", "bird"), ("tern", "bird"), ("dodo", "bird")])
SPECIES = np.arange(4000) % 4
TRUTH = TREE.index(GENERA)[SPECIES]
MEANS = np.array([[2, 0.7, 0], [2, -0.7, 0], [-2, 0, 0.7], [-2, 0, -0.7]])
FEATURES = MEANS[SPECIES] + 0.4 * np.random.default_rng(0).standard_normal((len(SPECIES), 3))


@pytest.mark.parametrize("model", ["easy", "familiar"])
def test_only_who_gets_the_precise_labels_differs_from_poisson(model):
    poisson, noisy = (apply_noise(TREE, TRUTH, name, 1, features=FEATURES) for name in ("poisson", model))
    assert TREE.covers(noisy, TRUTH).all()
    assert np.sum(noisy == TRUTH) == np.sum(poisson == TRUTH)
    assert np.bincount(TREE.depth[noisy]) == pytest.approx(np.bincount(TREE.depth[poisson]), rel=0.06)


def test_easy_images_lie_further_from_the_look_alike_than_their_class_does():
    is_precise = apply_noise(TREE, TRUTH, "easy", 1, features=FEATURES) == TRUTH
    assert np.mean(FEATURES[is_precise & (SPECIES == 0), 1] > MEANS[0, 1]) > 0.9


def test_familiar_classes_get_all_precise_labels_and_change_with_the_seed():
    favourites = set()
    for seed in range(6):
        shares = np.bincount(SPECIES, apply_noise(TREE, TRUTH, "familiar", 1, seed=seed) == TRUTH) / 1000
        assert np.sort(shares)[[0, 1, 3]].tolist() == [0, 0, 1]  # P(d ≥ 2) is 26%
        favourites.add(shares.argmax())
    assert len(favourites) > 1


def test_a_mistake_names_the_look_alike():
    noisy = apply_noise(TREE, TRUTH, "lookalike", 0.25, features=FEATURES)
    assert np.mean(noisy != TRUTH) == pytest.approx(0.25, abs=0.02)
    assert (noisy == TREE.index(GENERA)[SPECIES ^ 1])[noisy != TRUTH].all()


def test_the_crowd_votes_once_each_and_errs_within_the_genus():
    image, node, annotator = simulate_crowd(TREE, TRUTH, FEATURES, 3)
    assert np.bincount(image).min() == 1
    assert len(image) == pytest.approx(3 * len(TRUTH), rel=0.03)
    assert len(set(zip(image, annotator, strict=True))) == len(image)
    is_wrong = ~TREE.covers(node, TRUTH[image])
    assert 0.02 < is_wrong.mean() < 0.3
    assert (node == TREE.index(GENERA)[SPECIES[image] ^ 1])[is_wrong].mean() > 0.9
    coarse_shares = np.bincount(annotator, ~TREE.is_leaf[node]) / np.bincount(annotator).clip(min=1)
    assert np.ptp(coarse_shares) > 0.3
    assert TREE.index(["dodo"]) not in node


@pytest.mark.parametrize(("model", "level"), [("easy", 1), ("familiar", 1), ("lookalike", 1), ("crowd", 2)])
def test_a_label_that_was_coarse_to_begin_with_stays_true(model, level):
    truth = np.where(np.arange(len(TRUTH)) < 100, TREE.index(["gull", "bird"] * 2)[SPECIES], TRUTH)
    noisy = apply_noise(TREE, truth, model, level, features=FEATURES)
    assert TREE.covers(noisy[:100], truth[:100]).all()
    assert (noisy == apply_noise(TREE, truth, model, level, features=FEATURES)).all()


@pytest.mark.parametrize(
    ("model", "level", "features", "message"),
    [("easy", 1, None, "Give `features`"), ("crowd", 0.5, FEATURES, "1 to 30"), ("lookalike", 25, FEATURES, "share")],
)
def test_a_wrong_simulation_is_explained(model, level, features, message):
    with pytest.raises(InputError, match=message):
        apply_noise(TREE, TRUTH, model, level, features=features)


@pytest.mark.parametrize(
    ("votes", "expected"),
    [
        ("", "bird"),
        ("herring", "herring"),
        ("herring gull", "gull"),
        ("herring herring gull bird", "herring"),
        ("herring herring lesser", "gull"),  # two thirds are not enough
        ("herring herring herring lesser", "herring"),
        ("herring arctic", "bird"),
    ],
)
def test_the_community_taxon(votes, expected):
    node = TREE.index(votes.split())
    assert community_taxon(TREE, np.ones(len(node), np.int64), node, 2).tolist() == [0, *TREE.index([expected])]


@given(dags(), st.data())
def test_the_community_taxon_is_as_deep_as_a_plain_count_finds(tree, data):
    votes = np.array(data.draw(st.lists(st.integers(0, len(tree) - 1), min_size=2, max_size=6)))
    above = tree.ancestors.toarray()
    in_favour = above[votes].sum(axis=0)
    against = (~above[votes] & ~above[:, votes].T).sum(axis=0)
    agreed = (in_favour >= 2) & (in_favour > 2 * against)
    (found,) = community_taxon(tree, np.zeros_like(votes), votes, 1)
    assert agreed[found]
    assert tree.depth[found] == tree.depth[agreed].max()
