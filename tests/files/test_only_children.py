"""A label is not made more precise just because the list has one child there, until a label confirms that child."""

import numpy as np
import pytest

import everylabel
from everylabel import Hierarchy
from everylabel.hierarchy.masses import most_precise, node_masses

#   (root) ─┬─ Talpidae ─── Talpa ─── mole
#           └─ fox
TREE = Hierarchy.from_edges([("Talpa", "Talpidae"), ("mole", "Talpa"), ("Talpidae", "(root)"), ("fox", "(root)")])
SURELY_A_MOLE = node_masses(TREE, np.array([[0.02, 0.98]]))


@pytest.mark.parametrize(
    ("labels", "reported"),
    [
        ({"mole": 10, "(root)": 50}, "mole"),
        ({"mole": 1, "Talpidae": 99}, "mole"),
        ({"Talpa": 45, "Talpidae": 5}, "Talpa"),
        ({"Talpidae": 1}, "Talpidae"),
    ],
)
def test_a_prediction_goes_as_far_down_single_children_as_the_labels_do(labels, reported):
    counts = np.bincount(TREE.index(labels), list(labels.values()), len(TREE))
    nodes, reached = most_precise(TREE, SURELY_A_MOLE, 0.9, counts)
    assert (TREE.nodes[nodes[0]], reached[0]) == (reported, 0.98)


@pytest.mark.parametrize("is_converted", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_family_of_one_listed_species_stays_the_family_through_fit_and_predict(tmp_path, is_converted):
    labels = np.repeat(["Talpidae", "Talpa europaea", "Vulpes vulpes"], 20)
    features = np.repeat(np.eye(3, 8), 20, axis=0) * 8 + np.random.default_rng(0).normal(size=(60, 8))
    data = tmp_path / "data"
    data.mkdir()
    (data / "hierarchy.csv").write_text("family,genus,species\nTalpidae,Talpa,europaea\nCanidae,Vulpes,vulpes\n")
    (data / "labels.csv").write_text("image,label\n" + "".join(f"p{n},{label}\n" for n, label in enumerate(labels)))
    if is_converted:
        everylabel.convert(data, data := tmp_path / "converted")
        assert "Talpidae (other)" in Hierarchy.read(data / "hierarchy.csv").leaves
    np.save(data / "features.npy", features)
    assert everylabel.fit(data, tmp_path / "model").refined.tolist() == labels.tolist()
    predicted = everylabel.predict(tmp_path / "model", features).prediction
    assert set(predicted[:20]) == {"Talpidae"}
    assert set(predicted[40:]) == {"Vulpes vulpes"}
