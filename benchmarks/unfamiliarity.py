"""How well `predict` notices species that are not on its list: birds100, with 20 of its species left out.

python benchmarks/unfamiliarity.py [--development]

With --development, a third of the training images stands in for the test images. The score was chosen there.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from calibration import fit_arrays
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from studies import WEAK_FEATURES, Data, development_split, load

from everylabel import Hierarchy
from everylabel.model.fitting import Fit

SEEDS = (0, 1, 2)
CONFIDENCE = 0.9


def fit_without_a_fifth(data: Data, seed: int) -> Fit:
    listed = np.random.default_rng(seed).permutation(data.tree.leaf_nodes)[len(data.tree.leaves) // 5 :]
    kept = {data.tree.nodes[node] for node in data.tree.ancestors[listed].indices}
    tree = Hierarchy.from_edges(edge for edge in data.tree.edges() if edge[0] in kept)
    parts = []
    for features, labels in (data[1:3], data[3:]):
        rows = np.isin(labels, listed)
        parts += [features[rows], tree.index(np.array(data.tree.nodes)[labels[rows]])]
    return fit_arrays(Data(tree, *parts), seed)


def measure(data: Data, fit: Fit) -> dict[str, float]:
    model, truth = fit.model, data.test_labels
    test, in_full_tree = model.projection(data.test_features), data.tree.index(model.tree.nodes)
    is_new = ~np.isin(truth, in_full_tree)
    ours, plain = (own.decide(test, CONFIDENCE) for own in (model, replace(model, familiarity=None)))
    scores = {
        "unfamiliarity": ours.unfamiliarity,
        "top probability": plain.unfamiliarity,
        "nearest image": -(normalize(test) @ normalize(fit.features).T).max(axis=1),
        "nearest centre": model.familiarity.centres.compare(test)[0].min(axis=1),
    }
    figures = {f"AUROC, {name}": roc_auc_score(is_new, score) for name, score in scores.items()}
    for name, decision in {"without": plain, "with": ours}.items():
        answers = in_full_tree[decision.nodes]
        figures[f"unlisted given a wrong taxon, {name}"] = (~data.tree.covers(answers, truth))[is_new].mean()
        figures[f"listed given the right species, {name}"] = (answers == truth)[~is_new].mean()
    return figures


def report(datasets: dict[str, Data], *, development: bool) -> None:
    runs = {}
    for name, data in datasets.items():
        if development:
            held, (features, labels) = development_split(data.train_labels), data[1:3]
            data = Data(data.tree, features[~held], labels[~held], features[held], labels[held])
        runs |= {(name, seed): measure(data, fit_without_a_fifth(data, seed)) for seed in SEEDS}
    means = pd.DataFrame.from_dict(runs, orient="index").groupby(level=0, sort=False).mean()
    print((100 * means.T).round(1).sort_index().to_string())


if __name__ == "__main__":
    strong, weak = load("config/birds100-dinov2.yaml"), load("config/birds100.yaml", **WEAK_FEATURES)
    report({"DINOv2-S": strong, "ResNet-18 at 96 px": weak}, development="--development" in sys.argv)
