import numpy as np
import pytest
from hypothesis import given
from support.dags import dags, lca_height

from everylabel import Hierarchy
from everylabel.metrics.heights import lca_heights, lca_heights_with_leaves
from everylabel.metrics.ranking import score_ranking, score_run
from everylabel.metrics.specificity import THRESHOLDS, confident_nodes, operating_curve


def ranking(tree, *rows):
    return np.array([[tree.leaves.index(leaf) for leaf in row.split()] for row in rows])


def test_lca_depth_counts_the_root_as_one_and_only_mistakes(pets):
    scores = score_ranking(pets, ranking(pets, "cat dog", "dog cat", "car dog", "car cat"), pets.index(["cat"] * 4))
    assert scores == {"top1": 25, "top5": 75, "lca_depth": pytest.approx((2 + 1 + 1) / 3, abs=1e-4)}


def test_without_a_mistake_there_is_no_lca_depth(pets):
    assert score_ranking(pets, ranking(pets, "cat"), pets.index(["cat"]))["lca_depth"] is None


def test_the_further_metrics_on_a_worked_example(pets):
    ranked = ranking(pets, "cat dog car", "dog cat car", "car cat dog", "car dog cat")
    scores = score_run(pets, ranked, pets.index(["cat", "cat", "cat", "car"]), np.array([0.95, 0.95, 0.55, 0.55]))
    expected = {
        "mistake_height": (1 + 2) / 2,
        "distance_at_1": (0 + 1 + 2 + 0) / 4,
        "distance_at_5": (3 + 3 + 3 + 4) / 12,  # there are only three leaves
        "hierarchical_precision": 100 * 4 / 6,  # right are {animal, cat}, {animal}, nothing and {car}
        "hierarchical_recall": 100 * 4 / 7,
        "hierarchical_f1": 100 * 8 / 13,
        "macro_top1": 100 * (1 / 3 + 1) / 2,
        "calibration_error": (0.45 + 0.05) / 2,  # in both bins, half are right
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_a_ranking_that_was_cut_off_gives_no_distance_beyond_its_end():
    tree = Hierarchy.from_edges([(f"leaf {number}", "root") for number in range(30)])
    scores = score_run(tree, np.arange(5)[None], tree.leaf_nodes[:1])
    assert (scores["distance_at_5"], scores["mistake_height"]) == (0.8, None)
    assert not {"distance_at_20", "calibration_error"} & scores.keys()


@given(dags())
def test_the_height_of_a_common_ancestor_in_a_dag(tree):
    expected = [[lca_height(tree, node, leaf) for leaf in tree.leaves] for node in tree.nodes]
    assert lca_heights(tree, np.arange(len(tree))[:, None], tree.leaf_nodes).tolist() == expected
    assert lca_heights_with_leaves(tree, np.arange(len(tree))).tolist() == expected


def test_a_rising_threshold_trades_specificity_for_correctness(pets):
    nodes = confident_nodes(pets, np.array([[0.12, 0.53, 0.35]]))  # car, cat, dog
    at = [THRESHOLDS.index(threshold) for threshold in (0, 0.5, 0.6, 0.9)]
    assert [pets.nodes[node] for node in nodes[0, at]] == ["cat", "cat", "animal", "thing"]
    specificity, correctness = operating_curve(pets, nodes, pets.index(["dog"]))
    assert specificity[at] == pytest.approx([100, 100, 100 * np.log(3 / 2) / np.log(3), 0])
    assert correctness[at].tolist() == [0, 0, 100, 100]
