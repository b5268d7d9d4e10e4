"""Scores the inference on simulated mistakes in birds100, beside cleanlab and iNaturalist's rule.

python benchmarks/inference_accuracy.py [SEEDS [CASE]]      (cases: see refine_trials.py; by default dinov2)
"""

import sys

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from refine_trials import projected_case, trial
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from studies import Data

from everylabel.annotations.majority import community_taxon
from everylabel.annotations.table import Annotations
from everylabel.common.messages import progress
from everylabel.inference import infer
from everylabel.noise import apply_noise
from everylabel.noise.simulated import simulate_crowd

WRONG = 0.25


def cleanlab_flags(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    classes = np.unique(labels, return_inverse=True)[1]
    predicted = cross_val_predict(LogisticRegression(C=10, tol=1e-3), features, classes, method="predict_proba")
    return find_label_issues(classes, predicted, n_jobs=1)


def score_flags(flagged: np.ndarray, is_wrong: np.ndarray) -> dict[str, float]:
    return {"precision": 100 * is_wrong[flagged].mean(), "recall": 100 * flagged[is_wrong].mean()}


def mistakes(data: Data, seed: int) -> list[dict]:
    tree, features, truth, rows = data.tree, data.train_features, data.train_labels, []
    for case, labels in {
        "look-alike mistakes": apply_noise(tree, truth, "lookalike", WRONG, features=features, seed=seed),
        "uniform mistakes": apply_noise(tree, truth, "none", inaccuracy=WRONG, seed=seed),
    }.items():
        top1, method = trial("refine", data, labels, seed)
        rows.append(
            {"case": case, "by": "ours", **score_flags(method.refinement.flagged, labels != truth), "top1": top1}
        )
        flagged = cleanlab_flags(features, labels)
        top1 = trial("leaves_only", data, np.where(flagged, 0, labels), seed)[0]  # without the flagged images
        rows.append({"case": case, "by": "cleanlab", **score_flags(flagged, labels != truth), "top1": top1})
    return rows


def crowd(data: Data, seed: int) -> list[dict]:
    tree, features, truth = data.tree, data.train_features, data.train_labels
    image, node, annotator = simulate_crowd(tree, truth, features, seed=seed)
    votes = Annotations(len(truth), tree.nodes, image, node, annotator, [*map(str, range(annotator.max() + 1))])
    by_rule = community_taxon(tree, image, node, len(truth))
    labels = {
        "ours": tree.leaf_nodes[infer(tree, votes, features, seed=seed).columns[:, 0]],
        "iNaturalist's rule, then ours": tree.leaf_nodes[infer(tree, by_rule, features, seed=seed).columns[:, 0]],
        "iNaturalist's rule": by_rule,
    }
    return [{"case": "crowd", "by": by, "labels right": 100 * np.mean(own == truth)} for by, own in labels.items()]


def main(seeds: str = "2", case: str = "dinov2") -> None:
    data = projected_case(case)
    rows = [row for seed in progress(range(int(seeds)), case) for row in mistakes(data, seed) + crowd(data, seed)]
    print(f"Simulated labels on {case}, in percent")
    print(pd.DataFrame(rows).groupby(["case", "by"], sort=False).mean().round(1).to_string(na_rep=""))


if __name__ == "__main__":
    main(*sys.argv[1:])
