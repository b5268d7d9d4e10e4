"""Fits, calibrates and scores a model on a table of labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from everylabel.common.log import log
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection, evened_rows
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.inference import Posterior
from everylabel.methods import create_method
from everylabel.metrics.soft import calibration_error
from everylabel.model.familiarity import Familiarity
from everylabel.model.fitted import Model
from everylabel.model.learner import Learner
from everylabel.model.outcomes import IN_TRIALS, ON_TEST, Outcomes
from everylabel.model.temperature import fit_temperature
from everylabel.model.validation import HeldOut, accuracy, cross_validate, joined, label_ranks, likeliest_leaves
from everylabel.survey import Survey

_PROJECTION_ROWS = 20_000

Source = Callable[[], Iterable[Features]]


@dataclass(frozen=True)
class Fit:
    model: Model
    posterior: Posterior  # of the training images
    features: Features  # theirs, projected
    outcomes: Outcomes
    facts: dict[str, Any]  # for the model's card
    learner: Learner


def project(
    source: Source, rows: Indices, is_test: NDArray[np.bool_], seed: int, sample: Indices | None = None
) -> tuple[Projection, Features, Features]:
    """The projection of the training images, or of this `sample` of them, and what it makes of all images.

    `source()` yields all features in chunks, of which `rows` are the table's. They are never in memory at once.
    """
    if sample is None:
        sample = np.random.default_rng(seed).permutation((~is_test).sum())[:_PROJECTION_ROWS]
    sample = np.sort(rows[~is_test][sample])
    projection = Projection.fit(np.concatenate(list(_selected(source(), sample))))
    train, test = (np.empty((part.sum(), projection.components.shape[1]), np.float32) for part in (~is_test, is_test))
    for target, wanted in ((train, rows[~is_test]), (test, rows[is_test])):
        done = 0
        for chunk in _selected(source(), wanted) if len(wanted) else ():
            target[done : done + len(chunk)] = projection(chunk)
            done += len(chunk)
    return projection, train, test


def _selected(chunks: Iterable[Features], rows: Indices) -> Iterable[Features]:
    start = 0
    for chunk in chunks:
        yield chunk[rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))] - start]
        start += len(chunk)


def fit_table(
    tree: Hierarchy, table: Survey, source: Source, *, method_name: str, extractor: Extractor | None, seed: int
) -> Fit:
    """The model of all training images. It is scored on the test images if any has a precise label, else in trials."""
    images, is_test = table.samples.images, table.is_test
    rows = np.arange(len(images)) if extractor else np.array(images.feature_rows)
    training, test_labels = table.select(np.flatnonzero(~is_test)), table.samples.labels[is_test]
    labels, shuffled = training.samples.labels, np.random.default_rng(seed).permutation(len(training.is_test))
    projection, train, test = project(source, rows, is_test, seed, shuffled[evened_rows(tree, labels[shuffled])])
    method, has_test = create_method(method_name, tree), tree.is_leaf[test_labels].any()
    learner = Learner(method, training, train, seed)

    log.info("Weighing the labels of all %d training images.", len(labels))
    posterior = learner.posterior
    held = cross_validate(
        method,
        train,
        training.annotations,
        _groups_or_bursts(training.groups, posterior.bursts),
        seed,
        per_class=not has_test,
        train=learner.head,
        is_doubted=posterior.flagged,
    )
    temperature = fit_temperature(tree, joined(held.scores), joined(held.labels)) if held.labels else None

    log.info("Training %s on all %d training images.", method_name, len(labels))
    head, likeliest = learner.head(), tree.leaf_nodes[posterior.columns[:, 0]]
    trials = list(zip(held.is_trained, held.rows, held.scores, strict=True))
    is_unlisted = (posterior.unlisted > 0.5) & (labels > 0)
    familiarity = Familiarity.fit(train, np.where(is_unlisted, labels, likeliest), trials, seed)
    # Leaves that no label tells apart share their probability, unless a machine has told them apart.
    label_counts = np.bincount(np.r_[labels, likeliest] if posterior.trusts_a_machine else labels, minlength=len(tree))
    model = Model(
        method_name, method, projection, head, temperature, extractor, familiarity, label_counts, posterior.cohesion
    )

    outcomes, scored = _on_test_images(model, test, test_labels) if has_test else _in_trials(model, held, posterior)
    facts = {
        "seed": seed,
        "training_images": len(labels),
        "bursts": int(posterior.bursts.max()) + 1,
        "calibration_labels": sum(map(len, held.labels)),
        "wrong_rate": round(float(posterior.wrong_rate), 4),
        "flagged": int(posterior.flagged.sum()),
        "unlisted": int((posterior.unlisted > 0.5).sum()),
        "log_likelihood": posterior.log_likelihood and round(posterior.log_likelihood, 4),
        "converged": bool(posterior.converged),
        "accuracy": scored,
    }
    return Fit(model, posterior, train, outcomes, facts, learner)


def _groups_or_bursts(groups: Indices, bursts: Indices) -> Indices:
    """What a trial holds out whole: an image's group if it shares one, and else its burst."""
    _, position, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(sizes[position] > 1, groups, groups.max() + 1 + bursts)


def _on_test_images(model: Model, features: Features, labels: Indices) -> tuple[Outcomes, dict[str, Any]]:
    tree = model.method.tree
    precise, informative = tree.is_leaf[labels], rules_out_a_leaf(tree, labels)
    ranks = label_ranks(model.method, model.head, features[precise], labels[precise])
    confidence = joined([chunk.max(axis=1) for chunk in model.probabilities(features[precise])])
    predicted = likeliest_leaves(model.method, model.head, features[informative])
    error = round(100 * float(calibration_error(confidence, ranks == 0)), 2)
    scored = {"on": ON_TEST, **accuracy(ranks), "calibration_error": error}
    return Outcomes(labels[informative], predicted, confidence, ranks == 0), scored


def _in_trials(model: Model, held: HeldOut, posterior: Posterior) -> tuple[Outcomes, dict[str, Any] | None]:
    tree, ranks, labels = model.method.tree, joined(held.ranks), joined(held.labels)
    is_scored = tree.is_leaf[labels] & ~posterior.flagged[joined(held.rows)]
    scores = joined(held.scores).reshape(len(labels), len(tree.leaves))[is_scored]
    confidence = softmax(scores / (model.temperature or 1), axis=1).max(axis=1)
    is_right = tree.leaf_nodes[scores.argmax(axis=1)] == labels[is_scored]
    outcomes = Outcomes(joined(held.given), joined(held.predicted), confidence, is_right)
    if not len(ranks):
        return outcomes, None
    # A trial that holds out a class's only precise label has to guess its name, which the final model need not.
    named = ranks[joined(held.was_named)]
    guessed = {"never_named": len(ranks) - len(named), "top1_named": accuracy(named)["top1"] if len(named) else None}
    doubted, wrong = joined(held.doubted_ranks), posterior.wrong[tree.is_leaf[posterior.given]]
    yardstick = {
        "left_out_as_wrong": len(doubted),
        "agreement": accuracy(np.r_[ranks, doubted])["top1"],  # with all held-out labels, right or wrong
        # The expected share of labels that are left out though right, or kept though wrong.
        "misjudged_labels": round(100 * float(np.minimum(wrong, 1 - wrong).mean()), 2),
    }
    return outcomes, {"on": IN_TRIALS, **accuracy(ranks), **guessed, **yardstick}
