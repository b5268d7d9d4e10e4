import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

from everylabel import Hierarchy
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.inference import Posterior
from everylabel.metrics.soft import calibration_error
from everylabel.model.head_classifier import fit_temperature
from everylabel.model.sheets import refined_table
from everylabel.noise import apply_noise

TREE = Hierarchy.from_edges([(f"s{leaf:02}", f"g{leaf // 2}") for leaf in range(20)])


@pytest.mark.parametrize(("coarse", "wrong"), [(0, 0), (0.95, 0), (0, 0.2), (0.5, 0.2)])
@pytest.mark.parametrize("temperature", [0.5, 2])
def test_the_temperature_that_made_the_labels_is_found(temperature, coarse, wrong):
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(3000, 20))
    truth = TREE.leaf_nodes[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    labels = apply_noise(TREE, truth, "relabel", coarse, inaccuracy=wrong)
    assert fit_temperature(TREE, logits * temperature, labels) == pytest.approx(temperature, rel=0.12)


def test_a_few_labels_that_are_all_met_do_not_prove_certainty():
    scores = 5 * np.eye(20)[:4]
    confidence = softmax(scores[0] / fit_temperature(TREE, scores, TREE.leaf_nodes[:4]))[0]
    assert 0.7 < confidence < 0.9  # Laplace's rule gives 5/6


def test_coarse_labels_do_not_sharpen_a_model_that_swaps_sister_species():
    rng = np.random.default_rng(0)
    seen = rng.integers(20, size=2000)
    scores = 4.0 * np.eye(20)[seen]  # 74% sure
    truth = TREE.leaf_nodes[np.where(seen < 12, seen, seen ^ 1)]  # 60% right, but always of the right genus
    labels = np.where(seen < 2, truth, TREE.index(f"g{leaf // 2}" for leaf in seen))
    assert softmax(scores[0] / fit_temperature(TREE, scores, labels)).max() < 0.85


def test_coarse_labels_alone_soften_a_model_that_is_too_sure():
    rng = np.random.default_rng(0)
    logits = 4 * rng.normal(size=(3000, 20))
    genera = TREE.index(f"g{leaf // 2}" for leaf in (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    assert fit_temperature(TREE, 2 * logits, genera) == pytest.approx(2, rel=0.12)


def test_calibration_error_by_hand():
    # One bin is sure and half right, the other says 0.25 and is never right.
    assert calibration_error(np.array([1, 1, 0.25, 0.25]), np.array([True, False, False, False])) == 0.375


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("confidence", "node", "mass"), [(0.2, "cat", 0.5), (0.5, "cat", 0.5), (0.8, "animal", 0.875), (0.9, "thing", 1)]
)
def test_the_answer_climbs_until_it_is_sure_enough(pets, form, confidence, node, mass):
    masses = node_masses(pets, form([[0.125, 0.5, 0.375]]))  # car, cat, dog
    nodes, reached = most_precise(pets, masses, confidence)
    assert (pets.nodes[nodes[0]], reached[0]) == (node, mass)


def test_a_genus_of_one_species_gives_the_species():
    tree = Hierarchy.from_edges([("tern", "Sterna"), ("gull", "Larus")])
    assert tree.nodes[most_precise(tree, node_masses(tree, np.array([[0.05, 0.95]])), 0.9)[0][0]] == "tern"


def test_refined_labels_keep_what_the_label_says_where_leaves_are_not_listed(pets):
    given = ["animal", "animal", "car", "thing"]
    listed = np.array([[0.95], [0.5], [0.92], [0.4]], np.float32)  # all for cat
    wrong = np.array([0, 0.02, 0.97, 0], np.float32)
    refinement = Posterior(np.ones((4, 1), int), listed, wrong, 0, np.zeros(3), 0, pets.index(given))
    table = refined_table(
        pets,
        pd.DataFrame({"image": list("abcd"), "label": given}),
        pets.index(given),
        refinement,
        refinement.most_precise(pets, 0.9),
    )
    assert table.refined.tolist() == ["cat", "animal", "cat", "thing"]
    assert table.confidence.tolist() == [0.95, 0.98, 0.92, 1]
    assert table.probably_wrong.tolist() == ["false", "false", "true", "false"]
