"""What must not matter to the conclusion. All data is generated."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from everylabel import Hierarchy
from everylabel.annotations.table import Annotations
from everylabel.inference import infer
from everylabel.noise import apply_noise

EDGES = [(f"species {i}", f"genus {i // 3}") for i in range(6)]
TREE = Hierarchy.from_edges(EDGES)
few = settings(max_examples=4, phases=[Phase.generate])  # shrinking a seed would tell nothing
seeds = st.integers(0, 10_000)


def survey(seed):
    """Overlapping classes, with labels of which some are coarse and some wrong."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(6, size=120)
    features = 0.7 * rng.normal(size=(6, 24))[columns] + rng.normal(size=(120, 24))
    labels = apply_noise(TREE, TREE.leaf_nodes[columns], "relabel", (0.1, 0.6)[seed % 2], inaccuracy=0.1, seed=seed)
    return features, labels, rng


def conclusion(tree, labels, features):
    found = infer(tree, labels, features, complete_list=False)
    return np.column_stack([found.listed().toarray(), found.wrong, found.unlisted])


@few
@given(seeds)
def test_the_order_of_the_rows_does_not_matter(seed):
    features, labels, rng = survey(seed)
    order = rng.permutation(len(labels))
    expected = conclusion(TREE, labels, features)[order]
    assert conclusion(TREE, labels[order], features[order]) == pytest.approx(expected, abs=0.02)


@few
@given(seeds)
def test_the_names_of_the_classes_do_not_matter(seed):
    features, labels, rng = survey(seed)
    name = dict(zip(TREE.nodes, ["", *map(str, rng.permutation(len(TREE) - 1))], strict=True))
    renamed = Hierarchy.from_edges((name[child], name[parent]) for child, parent in EDGES)
    nodes = renamed.index(name.values())
    columns = [*renamed.leaf_column[nodes[TREE.leaf_nodes]], -2, -1]
    expected = conclusion(TREE, labels, features)
    assert conclusion(renamed, nodes[labels], features)[:, columns] == pytest.approx(expected, abs=0.02)


@few
@given(seeds, st.integers(1, 30))
def test_copies_of_an_image_do_not_matter(seed, copies):
    features, labels, rng = survey(seed)
    rows = np.append(np.arange(len(labels)), [rng.integers(len(labels))] * copies)
    expected = conclusion(TREE, labels, features)[rows]
    assert conclusion(TREE, labels[rows], features[rows]) == pytest.approx(expected, abs=1e-6)


@few
@given(seeds, st.booleans())
def test_an_agreeing_vote_never_lowers_the_confidence(seed, with_features):
    rng, tree = np.random.default_rng(seed), Hierarchy.flat("abc")
    truth, image = np.arange(150) % 3, np.arange(1, 150).repeat(4)
    features = 2 * np.eye(3, 8)[truth] + rng.normal(size=(150, 8)) if with_features else None
    is_guess = rng.random(len(image)) < rng.beta(0.5, 1, 150)[image]  # hard images mislead everybody
    label = np.where(is_guess, rng.integers(3, size=len(image)), truth[image])
    confidences = []
    for count in (1, 2, 3, 10, 50):
        votes = Annotations(150, list("abc"), np.append(image, [0] * count), np.append(label, [0] * count))
        confidences.append(infer(tree, votes, features).listed()[0, 0])
    assert (np.diff(confidences) > -1e-3).all()
    assert confidences[-1] > confidences[0]
