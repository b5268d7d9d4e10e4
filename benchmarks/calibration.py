"""How well the probabilities of `everylabel fit` hold on the test images of birds100, under noisy training labels.

python benchmarks/calibration.py
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from studies import Data, load

from everylabel.common.progress import progress
from everylabel.datasets.formats.table import LabelTable
from everylabel.datasets.prepared import ImageSet, Samples
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.metrics.soft import calibration_error
from everylabel.model.fitting import fit_model
from everylabel.noise import apply_noise
from everylabel.tasks.refined_sheet import refined_table

SETTINGS = (("none", 0, 0), ("poisson", 2, 0), ("poisson", 2, 0.1), ("poisson", 1, 0), ("relabel", 0.99, 0))
SEEDS = (0, 1, 2)
CONFIDENCE = 0.9


def measure(data: Data, noise: str, level: float, inaccuracy: float, seed: int) -> dict[str, float]:
    tree, truth, rows = data.tree, data.test_labels, np.arange(len(data.train_labels))
    noisy = apply_noise(tree, data.train_labels, noise, level, inaccuracy=inaccuracy, seed=seed)
    typed = pd.DataFrame({"image": rows.astype(str), "label": np.array(tree.nodes)[noisy]})
    samples = Samples(ImageSet(Path(), typed.image.tolist(), rows.tolist()), noisy)
    table = LabelTable(samples, np.zeros(len(rows), bool), rows, typed)
    model, refinement, _ = fit_model(
        tree, table, lambda: [data.train_features], method_name="refine", extractor=None, seed=seed
    )
    test = model.projection(data.test_features)
    raw, scaled = (np.concatenate(list(own.probabilities(test))) for own in (replace(model, temperature=1), model))
    is_right = tree.leaf_nodes[scaled.argmax(axis=1)] == truth
    nodes, _ = most_precise(tree, node_masses(tree, scaled), CONFIDENCE)
    refined = tree.index(refined_table(tree, typed, noisy, refinement, CONFIDENCE).refined)
    return {
        "top-1": is_right.mean(),
        "ECE before": calibration_error(raw.max(axis=1), is_right),
        "ECE after": calibration_error(scaled.max(axis=1), is_right),
        "prediction right": tree.covers(nodes, truth).mean(),
        "prediction a leaf": tree.is_leaf[nodes].mean(),
        "refined right": tree.covers(refined, data.train_labels).mean(),
        "refined a leaf": tree.is_leaf[refined].mean(),
    }


def report(data: Data) -> None:
    runs = {(*setting, seed): measure(data, *setting, seed) for setting in progress(SETTINGS, "Fits") for seed in SEEDS}
    frame = pd.DataFrame.from_dict(runs, orient="index").rename_axis(["noise", "level", "inaccuracy", "seed"])
    print((100 * frame.groupby(level=[0, 1, 2], sort=False).mean()).round(1).to_string())


if __name__ == "__main__":
    report(load("config/birds100.yaml"))
