"""Trains on a part of the labels and scores the rest, for calibration and for an accuracy."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.common.log import log
from everylabel.datasets.holdout import FOLDS, assign_folds
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Indices
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.methods.base import Method
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.heads import Head

ENOUGH_PRECISE = 500  # held-out labels; further folds would add little
_CHEAP_CELLS = 2**26  # rows × leaves; beyond it, one fold must do
_KEPT_ROWS, _KEPT_CELLS = 5000, 2**23  # of scores, for calibration


@dataclass
class HeldOut:
    ranks: list[Indices] = field(default_factory=list)  # of each precise label among its image's leaves, from 0
    scores: list[NDArray[np.float32]] = field(default_factory=list)  # of a sample of the images, fold by fold
    labels: list[Indices] = field(default_factory=list)  # of that sample


def cross_validate(
    method: Method, features: Features, labels: Indices | Annotations, groups: Indices, seed: int
) -> HeldOut:
    """Holds out a fifth of the groups, and further fifths in turn while precise labels are scarce."""
    tree, held = method.tree, HeldOut()
    annotations = Annotations.of(tree, labels)
    labels = majority(tree, annotations)
    is_precise, is_informative = tree.is_leaf[labels], rules_out_a_leaf(tree, labels)
    folds = assign_folds(labels, is_precise, groups, seed)
    # A trial must keep labels of the best kind to learn from, or it says nothing about the final model.
    is_best = is_precise if is_precise.any() else is_informative
    usable = [fold for fold in range(FOLDS) if is_informative[folds == fold].any() and is_best[folds != fold].any()]
    reached = np.cumsum([is_precise[folds == fold].sum() for fold in usable])
    is_cheap = len(labels) * len(tree.leaves) <= _CHEAP_CELLS
    usable = usable[: 1 + (np.searchsorted(reached, ENOUGH_PRECISE) if is_cheap else 0)]

    rng = np.random.default_rng(seed)
    for turn, fold in enumerate(usable, start=1):
        log.info("Trial %d of %d, without %d of the images.", turn, len(usable), (folds == fold).sum())
        head, _ = train_frozen(method, features[folds != fold], annotations.of_images(folds != fold), seed=seed)
        scored = np.flatnonzero((folds == fold) & is_precise)
        held.ranks.append(label_ranks(method, head, features[scored], labels[scored]))
        sample = rng.permutation(np.flatnonzero((folds == fold) & is_informative))
        sample = sample[np.argsort(~is_precise[sample], kind="stable")]
        sample = sample[: 1 + min(_KEPT_ROWS, _KEPT_CELLS // len(tree.leaves)) // len(usable)]
        held.scores += [chunk.numpy() for chunk in leaf_log_probabilities(method, head, features[sample])]
        held.labels.append(labels[sample])
    return held


def label_ranks(method: Method, head: Head, features: Features, labels: Indices) -> Indices:
    """How many leaves come before each precise label. Ties go by position, as they do in predictions."""
    columns, ranks, start = method.tree.leaf_column[labels][:, None], [np.zeros(0, np.int64)], 0
    for chunk in leaf_log_probabilities(method, head, features):
        scores, own = chunk.numpy(), columns[start : start + len(chunk)]
        bar = np.take_along_axis(scores, own, axis=1)
        ranks.append(((scores > bar) | ((scores == bar) & (np.arange(scores.shape[1]) < own))).sum(axis=1))
        start += len(chunk)
    return np.concatenate(ranks)


def accuracy(ranks: Indices) -> dict[str, Any]:
    """In percent, with Wilson's 95% interval for top-1."""
    from scipy.stats import binomtest

    interval = binomtest(int((ranks == 0).sum()), len(ranks)).proportion_ci(method="wilson")
    return {
        "images": len(ranks),
        "top1": round(100 * float((ranks == 0).mean()), 2),
        "top1_interval": [round(100 * float(bound), 2) for bound in interval],
        "top5": round(100 * float((ranks < 5).mean()), 2),
    }
