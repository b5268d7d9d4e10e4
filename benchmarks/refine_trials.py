"""What the benchmarks of accuracy share: the datasets, and one run on them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from studies import WEAK_FEATURES, Data, development_split, load

from everylabel.features.projection import Projection
from everylabel.methods import create_method
from everylabel.methods.base import Method
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.heads import Head
from everylabel.training.predictions import rank_leaves

STUDIES: dict[str, tuple[str, dict[str, Any], int]] = {  # the study, changes to it, and largest to smallest class
    "birds": ("config/birds100.yaml", {}, 1),
    "dinov2": ("config/birds100-dinov2.yaml", {}, 1),
    "weak": ("config/birds100.yaml", WEAK_FEATURES, 1),
    "plankton": ("config/plankton.yaml", {}, 1),
    "tail10": ("config/birds100.yaml", {}, 10),
    "tail30": ("config/birds100.yaml", {}, 30),
    "tiny": ("config/tiny-imagenet.yaml", {}, 1),
    "digits": ("config/trial.yaml", {"name": "digits-frozen", "training": {"regime": "frozen"}}, 1),
}


def projected_case(name: str, *, development: bool = False, seed: int = 0) -> Data:
    """With `development`, held-out training images take the place of the test set. Only training is thinned."""
    study, changes, ratio = STUDIES[name]
    tree, features, labels, test_features, test_labels = load(study, **changes)
    if development:
        held_out = development_split(labels)
        test_features, test_labels = features[held_out], labels[held_out]
        features, labels = features[~held_out], labels[~held_out]
    rng, is_kept = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for share, leaf in zip(
        ratio ** -np.linspace(0, 1, len(tree.leaves)), rng.permutation(tree.leaf_nodes), strict=True
    ):
        rows = rng.permutation(np.flatnonzero(labels == leaf))
        is_kept[rows[: max(1, round(share * len(rows)))]] = True
    projection = Projection.fit(features[is_kept])
    return Data(tree, projection(features[is_kept]), labels[is_kept], projection(test_features), test_labels)


def trial(name: str, data: Data, labels: NDArray[Any], seed: int) -> tuple[float, Method]:
    """Top-1 accuracy in percent, and the method as `prepare` left it."""
    torch.set_num_threads(1)
    method = create_method(name, data.tree)
    head, _ = train_frozen(method, data.train_features, labels, seed=seed)
    return top1(method, head, data), method


def top1(method: Method, head: Head, data: Data) -> float:
    best = rank_leaves(leaf_log_probabilities(method, head, data.test_features))[:, 0]
    return 100 * float(np.mean(data.tree.leaf_nodes[best] == data.test_labels))
