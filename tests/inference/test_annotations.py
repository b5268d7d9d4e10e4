"""Many annotators, any rank, and mistakes that follow look-alikes. All data is generated."""

import numpy as np
import pytest

from everylabel import Hierarchy, InputError
from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.inference import infer
from everylabel.noise import apply_noise


def table(tree, *votes, images=None):
    """From (image, node, annotator)."""
    image, node, names = zip(*votes, strict=True)
    none = np.zeros(0, int)
    return Annotations(images or max(image) + 1, tree.nodes, none, none).extended(image, tree.index(node), names)


def best(tree, found):
    return tree.leaf_nodes[found.columns[:, 0]]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["thing", "animal", "cat"], "cat"),
        (["cat", "dog"], "animal"),
        (["cat", "dog", "dog", "animal"], "dog"),
        (["animal", "animal", "car"], "animal"),
        (["cat", "car"], "thing"),
    ],
)
def test_the_majority_counts_a_coarse_label_for_all_under_it(pets, labels, expected):
    votes = table(pets, *((0, label, str(number)) for number, label in enumerate(labels)), images=2)
    assert [pets.nodes[node] for node in majority(pets, votes)] == [expected, "thing"]


def test_look_alike_mistakes_are_found_and_named(tree, clusters):
    features, truth = clusters(tree, 40)
    is_wrong = np.random.default_rng(0).random(len(truth)) < 0.25
    taken_for = tree.leaf_nodes[(np.arange(24) + 7) % 24]  # which neither the tree nor the features suggest
    labels = np.where(is_wrong, taken_for[tree.leaf_column[truth]], truth)
    found = infer(tree, labels, features)
    # Mistakes that no source suggests are learned from few parameters, so about one in ten of them is missed.
    assert np.mean(found.flagged != is_wrong) < 0.03
    assert found.confusions.argmax(axis=1).tolist() == taken_for.tolist()


def test_mistakes_at_the_borders_between_classes_are_found(pets, clusters):
    features, truth = clusters(pets, 300, distance=0.7)
    means = np.array([features[truth == leaf].mean(axis=0) for leaf in pets.leaf_nodes])
    seen = features + 3.5 * np.random.default_rng(1).normal(size=features.shape)
    labels = pets.leaf_nodes[np.square(seen[:, None] - means).sum(axis=2).argmin(axis=1)]
    assert np.mean(labels == truth) < 0.75
    assert np.mean(best(pets, infer(pets, labels, features)) == truth) > 0.9


@pytest.mark.parametrize("absent", [1, 20])
@pytest.mark.parametrize("distance", [0.3, 1, 5])
def test_a_listed_species_without_images_takes_none(clusters, absent, distance):
    tree = Hierarchy.from_edges([(f"species {i:02}", f"genus {i % 3}") for i in range(5 + absent)])
    features, truth = clusters(tree, [8] * 5 + [0] * absent, distance=distance)
    found = infer(tree, truth, features)
    assert best(tree, found).tolist() == truth.tolist()
    assert not found.flagged.any()


def test_one_label_per_class_names_its_cluster(tree, clusters):
    features, truth = clusters(tree, 20, distance=1.5)
    found = infer(tree, np.where(np.arange(len(truth)) % 20, 0, truth), features)
    assert np.mean(best(tree, found) == truth) > 0.95


def test_coarser_votes_never_count_against_a_finer_one(tree):
    others = [(image, f"species {image % 24:02}", who) for image in range(1, 100) for who in "ab"]
    alone = [(0, "species 00", "expert"), *others]
    with_coarse = [*alone, *((0, node, f"{node} {who}") for node in ("genus 0", "family 0") for who in "xyz")]
    before, after = (infer(tree, table(tree, *votes)) for votes in (alone, with_coarse))
    assert tree.leaves[after.columns[0, 0]] == "species 00"
    assert after.probabilities[0, 0] >= before.probabilities[0, 0]


def test_skill_and_caution_are_told_apart(tree):
    rng, truth = np.random.default_rng(0), np.tile(tree.leaf_nodes, 15)
    answers = {
        "expert": truth,
        "cautious": tree.parents.indices[truth - 1],
        "good": apply_noise(tree, truth, "none", inaccuracy=0.1, seed=1),
        "careless": np.where(rng.random(len(truth)) < 0.5, rng.permutation(truth), truth),
    }
    votes = table(tree, *((i, tree.nodes[node], who) for who, own in answers.items() for i, node in enumerate(own)))
    found = infer(tree, votes)
    assert found.skills[[0, 2, 3]] == pytest.approx([1, 0.9, 0.52], abs=0.06)
    assert found.skills.argmax() == 0
    assert found.cautions == pytest.approx([0, 1, 0, 0], abs=0.01)


def test_an_expert_outweighs_the_features_and_the_crowd(pets, clusters):
    features, truth = clusters(pets, distance=3)
    votes = table(
        pets, *((i, pets.nodes[node], who) for i, node in enumerate(truth) for who in "abc"), (0, "dog", "Eve")
    )
    assert pets.leaves[infer(pets, votes, features).columns[0, 0]] == "car"
    assert pets.leaves[infer(pets, votes.trusting(["eve"]), features).columns[0, 0]] == "dog"
    with pytest.raises(InputError, match='Did you mean "Eve"'):
        votes.trusting(["Eva"])


def test_votes_that_err_together_give_no_overconfidence(pets):
    rng, truth = np.random.default_rng(0), np.tile(pets.leaf_nodes, 200)
    image = np.repeat(np.arange(600), 7)
    surplus = []
    for risk in (np.full(600, 0.45), rng.beta(0.5, 0.6, 600)):  # the same on average
        labels = np.where(rng.random(len(image)) < risk[image], rng.choice(pets.leaf_nodes, len(image)), truth[image])
        found = infer(pets, Annotations(600, pets.nodes, image, labels))
        surplus.append(found.probabilities[:, 0].mean() - np.mean(best(pets, found) == truth))
    assert surplus[0] == pytest.approx(0, abs=0.06)
    assert -0.12 < surplus[1] < 0


def test_without_annotations_all_leaves_are_alike(pets, clusters):
    none = np.zeros(0, int)
    found = infer(pets, Annotations(90, pets.nodes, none, none), clusters(pets)[0])
    assert found.probabilities == pytest.approx(1 / 3, abs=0.05)
