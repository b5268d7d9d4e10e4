"""How often a model is right, by images whose labels it has not seen."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.holdout import FOLDS, assign_folds
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices, rules_out_a_leaf
from everylabel.inference import Posterior
from everylabel.inference.bursts import Bursts
from everylabel.inference.classifier import Scores
from everylabel.inference.posterior import HeldOut
from everylabel.metrics.soft import calibration_error
from everylabel.model.fitted import AnyClassifier
from everylabel.report.classes import IN_FOLDS, ON_TEST, Outcomes

_CHUNK_CELLS = 2**22


def cross_validate(
    tree: Hierarchy,
    train: Callable[[NDArray[np.bool_]], AnyClassifier],
    features: Features,
    posterior: Posterior,
    groups: Indices,
    seed: int,
) -> HeldOut:
    """Where the inference's own folds do not serve: for whole `groups`, or for another method.

    `train` is told which images it may use.
    """
    labels, is_precise = posterior.given, tree.is_leaf[posterior.given]
    fold_of, tested = assign_folds(labels, is_precise, groups, seed), HeldOut.sample(tree, labels)
    # A fold must keep labels of the best kind to learn from, or it says nothing about the final model.
    is_best = is_precise if is_precise.any() else rules_out_a_leaf(tree, labels)
    nothing = np.zeros((0, len(tree.leaves)), np.float32)
    rows, scores = [tested[:0]], [Scores(nothing, nothing)]
    for fold in range(FOLDS):
        if len(own := tested[fold_of[tested] == fold]) and is_best[fold_of != fold].any():
            rows.append(own)
            scores.append(train(fold_of != fold).scores(features[own], posterior.bursts[own]))
    return HeldOut.joined(fold_of, rows, scores)


def on_test_images(
    tree: Hierarchy, classifier: AnyClassifier, features: Features, labels: Indices, bursts: Indices
) -> tuple[Outcomes, dict[str, Any]]:
    """What the model says of them, and its accuracy."""
    partition, parts = Bursts(bursts), []
    for rows in partition.chunks(np.arange(len(partition)), 1 + _CHUNK_CELLS // len(tree.leaves)):
        probabilities = classifier.scores(features[rows], partition.of_image[rows]).probabilities
        parts.append((labels[rows], *_verdicts(tree, probabilities, labels[rows])))
    labels, predicted, confidence, ranks = map(np.concatenate, zip(*parts, strict=True))
    is_precise, is_telling = tree.is_leaf[labels], rules_out_a_leaf(tree, labels)
    outcomes = Outcomes(labels[is_telling], predicted[is_telling], confidence[is_precise], ranks[is_precise] == 0)
    error = round(100 * float(calibration_error(outcomes.confidence, outcomes.is_right)), 2)
    return outcomes, {"on": ON_TEST, **accuracy(ranks[is_precise]), "calibration_error": error}


def in_folds(tree: Hierarchy, held: HeldOut, posterior: Posterior) -> tuple[Outcomes, dict[str, Any] | None]:
    """The same for held-out labels. Those that are probably wrong are left out, or the model would get their blame."""
    labels, is_sound = posterior.given[held.rows], ~posterior.flagged[held.rows]
    predicted, confidence, ranks = _verdicts(tree, held.scores.probabilities, labels)
    is_precise = tree.is_leaf[labels]
    is_scored = is_precise & is_sound
    outcomes = Outcomes(labels[is_sound], predicted[is_sound], confidence[is_scored], ranks[is_scored] == 0)
    if not is_scored.any() or len(np.unique(held.fold_of[tree.is_leaf[posterior.given]])) < 2:
        return outcomes, None

    # A fold that hides a class's only precise label has to guess its name, which the other folds need not.
    folds_per_label = np.bincount(np.unique(posterior.given * FOLDS + held.fold_of) // FOLDS, minlength=len(tree))
    named = ranks[is_scored & (folds_per_label[labels] > 1)]
    wrong = posterior.wrong[tree.is_leaf[posterior.given]]
    return outcomes, {
        "on": IN_FOLDS,
        **accuracy(ranks[is_scored]),
        "never_named": int(is_scored.sum()) - len(named),
        "top1_named": accuracy(named)["top1"] if len(named) else None,
        "left_out_as_wrong": int((is_precise & ~is_sound).sum()),
        "agreement": accuracy(ranks[is_precise])["top1"],  # with all held-out labels, right or wrong
        # The expected share of labels that are left out though right, or kept though wrong.
        "misjudged_labels": round(100 * float(np.minimum(wrong, 1 - wrong).mean()), 2),
    }


def _verdicts(tree: Hierarchy, probabilities: NDArray[Any], labels: Indices) -> tuple[Indices, NDArray[Any], Indices]:
    """Each image's likeliest leaf, its probability and, for a precise label, how many leaves come before that.

    Ties go by position, as they do in predictions.
    """
    columns = tree.leaf_column[labels][:, None]
    bar = np.take_along_axis(probabilities, columns, axis=1)
    is_before = (probabilities > bar) | ((probabilities == bar) & (np.arange(len(tree.leaves)) < columns))
    return tree.leaf_nodes[probabilities.argmax(axis=1)], probabilities.max(axis=1), is_before.sum(axis=1)


def accuracy(ranks: Indices) -> dict[str, Any]:
    """Top-1 and top-5 accuracy, in percent. The report adds the interval, which allows for bursts."""
    return {
        "images": len(ranks),
        "top1": round(100 * float((ranks == 0).mean()), 2),
        "top5": round(100 * float((ranks < 5).mean()), 2),
    }
