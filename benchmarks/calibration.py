"""How well the probabilities of `everylabel fit` hold on the test images of birds100, under noisy training labels.

python benchmarks/calibration.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from studies import Data, load

from everylabel.annotations.table import Annotations
from everylabel.common.messages import progress
from everylabel.features.image_set import ImageSet
from everylabel.metrics.soft import calibration_error
from everylabel.model.fitting import FeatureSource, Fit, fit_table
from everylabel.noise import apply_noise
from everylabel.survey import Survey

SETTINGS = (("none", 0, 0), ("poisson", 2, 0.1), ("poisson", 1, 0))
SEEDS = (0,)
CONFIDENCE = 0.9


def fit_arrays(data: Data, seed: int) -> Fit:
    """As `everylabel fit` does on a table with a test split."""
    tree, labels = data.tree, np.r_[data.train_labels, data.test_labels]
    rows, chunks = np.arange(len(labels)), [data.train_features, data.test_features]
    metadata = pd.DataFrame({"image": rows.astype(str), "label": np.array(tree.nodes)[labels]})
    images, is_test = ImageSet(Path(), metadata.image.tolist(), rows.tolist()), rows >= len(data.train_labels)
    table = Survey(images, labels, is_test, metadata.assign(group="", sequence=""), Annotations.of(tree, labels))
    return fit_table(tree, table, FeatureSource(lambda: chunks, rows), method_name="refine", seed=seed)


def measure(data: Data, noise: str, level: float, inaccuracy: float, seed: int) -> dict[str, float]:
    tree, truth = data.tree, data.test_labels
    noisy = apply_noise(tree, data.train_labels, noise, level, inaccuracy=inaccuracy, seed=seed)
    model = fit_arrays(data._replace(train_labels=noisy), seed).model
    test = model.projection(data.test_features)
    decision = model.decide(test, CONFIDENCE)
    is_right = tree.leaf_nodes[decision.probabilities.argmax(axis=1)] == truth
    return {
        "top-1": is_right.mean(),
        "calibration error": calibration_error(decision.probabilities.max(axis=1), is_right),
        "prediction right": tree.covers(decision.nodes, truth).mean(),
        "prediction a leaf": tree.is_leaf[decision.nodes].mean(),
    }


def report(data: Data) -> None:
    runs = {(*setting, seed): measure(data, *setting, seed) for setting in progress(SETTINGS, "Fits") for seed in SEEDS}
    frame = pd.DataFrame.from_dict(runs, orient="index").rename_axis(["noise", "level", "inaccuracy", "seed"])
    print((100 * frame.groupby(level=[0, 1, 2], sort=False).mean()).round(1).to_string())


if __name__ == "__main__":
    report(load("config/birds100-dinov2.yaml"))
