"""A label is not made more precise just because the list has one child there."""

import numpy as np
import pytest

from everylabel import Hierarchy
from everylabel.hierarchy.masses import keep_own_labels, most_precise, node_masses

#   (root) ─┬─ Talpidae ─── Talpa ─── mole
#           └─ fox
TREE = Hierarchy.from_edges([("Talpa", "Talpidae"), ("mole", "Talpa"), ("Talpidae", "(root)"), ("fox", "(root)")])
SURELY_A_MOLE = node_masses(TREE, np.array([[0.02, 0.98]]))


@pytest.mark.parametrize(
    ("labels", "reported"),
    [
        ({"mole": 10, "(root)": 50}, "mole"),
        ({"mole": 95, "Talpidae": 5}, "mole"),
        ({"mole": 50, "Talpa": 45, "Talpidae": 5}, "Talpa"),
        ({"mole": 50, "Talpidae": 50}, "Talpidae"),
        ({"Talpidae": 1}, "Talpidae"),
    ],
)
def test_a_prediction_goes_as_far_down_single_children_as_the_labels_do(labels, reported):
    counts = np.bincount(TREE.index(labels), list(labels.values()), len(TREE))
    nodes, reached = most_precise(TREE, SURELY_A_MOLE, 0.9, counts)
    assert (TREE.nodes[nodes[0]], reached[0]) == (reported, 0.98)


def test_an_images_own_lowest_label_stands_unless_the_image_has_moved_elsewhere():
    nodes = TREE.index(["mole", "Talpidae", "mole", "fox", "mole"])
    images, labels = np.array([0, 1, 2, 2, 3, 4]), TREE.index(["Talpidae", "mole", "Talpa", "Talpidae", "Talpa", ""])
    kept = keep_own_labels(TREE, nodes, images, labels)
    assert [TREE.nodes[node] for node in kept] == ["Talpidae", "mole", "Talpa", "fox", "mole"]
