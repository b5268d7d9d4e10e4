import numpy as np
import pytest
from scipy.special import softmax

from everylabel import Hierarchy
from everylabel.inference.labelling import Labelling, twin_groups
from everylabel.inference.prototypes import Prototypes
from everylabel.inference.reliability import Trust
from everylabel.noise import apply_noise

#   root ─┬─ a ─┬─ near
#         │     └─ b ─┬─ far 1
#         └─ other    └─ far 2
UNEVEN = Hierarchy.from_edges(
    [("a", "root"), ("other", "root"), ("near", "a"), ("b", "a"), ("far 1", "b"), ("far 2", "b")]
)


@pytest.mark.parametrize(("model", "far_to_near"), [("relabel", 0), ("geometric", 1)])
def test_the_labels_show_whether_an_inner_node_stands_for_its_children_or_for_all_below(model, far_to_near):
    labels = apply_noise(UNEVEN, np.repeat(UNEVEN.leaf_nodes, 1000), model, 0.5)
    fit = dict(
        zip(UNEVEN.leaves, Labelling.estimate(UNEVEN, labels).fit[UNEVEN.index(["a"])].toarray()[0], strict=True)
    )
    assert fit["far 1"] / fit["near"] == pytest.approx(far_to_near, abs=0.25)
    assert fit["other"] == 0


def test_chance_is_not_taken_for_unequal_sizes(tree):
    labels = apply_noise(tree, np.repeat(tree.leaf_nodes, 30), "poisson", 1)
    assert Labelling.estimate(tree, labels).sizes == pytest.approx(30, rel=0.15)


def test_twins_are_leaves_under_the_same_given_labels():
    groups = dict(zip(UNEVEN.leaves, twin_groups(UNEVEN, UNEVEN.index(["root", "b", "near"])), strict=True))
    assert groups["far 1"] == groups["far 2"]
    assert len(set(groups.values())) == 3


def test_similarities_are_those_of_prototypes_that_never_saw_the_image(pets, clusters):
    features, truth = clusters(pets, 15, distance=0.3, width=40)
    features -= features.mean(axis=0)
    columns, weights = pets.leaf_column[truth][:, None], np.ones((len(truth), 1), np.float32)

    def prototypes(rows):
        return Prototypes(features[rows], features[rows].T @ features[rows], columns[rows], weights[rows], 3)

    def cosines(model, image):
        point = features[image] @ model.whitening
        return model.sums @ point / np.linalg.norm(point) / np.linalg.norm(model.sums, axis=1)

    everyone = np.arange(len(truth))
    unseen = np.array([cosines(prototypes(everyone != image), image) for image in everyone])
    seen = np.array([cosines(prototypes(everyone), image) for image in everyone])
    assert np.abs(prototypes(everyone).similarities(everyone) - unseen).mean() < 0.02
    assert np.abs(seen - unseen).mean() > 0.15


def test_trust_finds_the_values_that_made_the_labels():
    rng = np.random.default_rng(0)
    similarities = rng.normal(scale=0.1, size=(6000, 10)).astype(np.float32)
    labels = rng.multinomial(1, 0.8 * softmax(40 * similarities.astype(float), axis=1) + 0.2 / 10)
    trust = Trust()
    for _ in range(3):
        trust = trust.refit(similarities, np.zeros(10, np.float32), 10 * labels.astype(np.float32), np.inf)
    assert trust == pytest.approx((40, 0.2), rel=0.12)
