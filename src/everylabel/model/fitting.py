"""Fits, calibrates and scores a model on a table of labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from everylabel.common.log import log
from everylabel.datasets.formats.table import LabelTable
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.inference import Posterior, infer
from everylabel.methods import create_method
from everylabel.metrics.soft import calibration_error
from everylabel.model.familiarity import Familiarity
from everylabel.model.fitted import Model
from everylabel.model.outcomes import IN_TRIALS, ON_TEST, Outcomes
from everylabel.model.temperature import fit_temperature
from everylabel.model.validation import HeldOut, accuracy, cross_validate, joined, label_ranks, likeliest_leaves
from everylabel.training.frozen import train_frozen

_PROJECTION_ROWS = 20_000

Source = Callable[[], Iterable[Features]]


@dataclass(frozen=True)
class Fit:
    model: Model
    posterior: Posterior  # of the training images
    features: Features  # theirs, projected
    outcomes: Outcomes
    facts: dict[str, Any]  # for the model's card


def project(
    source: Source, rows: Indices, is_test: NDArray[np.bool_], seed: int, is_dominant: Any = False
) -> tuple[Projection, Features, Features]:
    """The projection of the training images, and what it makes of those and of the test images.

    `source()` yields all features in chunks, of which `rows` are the table's. They are never in memory at once.
    """
    # Centred on one class, such as blank frames, that class would lie in all directions. So the others fill half.
    dominant, others = rows[~is_test & is_dominant], rows[~(is_test | is_dominant)]
    sample = np.r_[dominant, np.resize(others, max(len(others), len(dominant)))] if len(others) else dominant
    sample = np.sort(np.random.default_rng(seed).permutation(sample)[:_PROJECTION_ROWS])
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
    tree: Hierarchy, table: LabelTable, source: Source, *, method_name: str, extractor: Extractor | None, seed: int
) -> Fit:
    """The model of all training images. It is scored on the test images if any has a precise label, else in trials."""
    images, is_test = table.samples.images, table.is_test
    rows = np.arange(len(images)) if extractor else np.array(images.feature_rows)
    labels, test_labels, groups = table.samples.labels[~is_test], table.samples.labels[is_test], table.groups[~is_test]
    label_counts = np.bincount(labels, minlength=len(tree))
    is_dominant = tree.is_leaf & (2 * label_counts > len(labels))
    projection, train, test = project(source, rows, is_test, seed, is_dominant[table.samples.labels])
    method, has_test = create_method(method_name, tree), tree.is_leaf[test_labels].any()

    annotations = table.annotations.of_images(~is_test)
    held = cross_validate(method, train, annotations, groups, seed, per_class=not has_test)
    temperature = fit_temperature(tree, joined(held.scores), joined(held.labels)) if held.labels else None

    log.info("Training %s on all %d training images.", method_name, len(labels))
    head, _ = train_frozen(method, train, annotations, seed=seed)
    posterior = getattr(method, "refinement", None) or infer(tree, annotations, train, seed=seed)
    trials = list(zip(held.is_trained, held.rows, held.scores, strict=True))
    familiarity = Familiarity.fit(train, tree.leaf_nodes[posterior.columns[:, 0]], trials, seed)
    model = Model(method_name, method, projection, head, temperature, extractor, familiarity, label_counts)

    outcomes, scored = _on_test_images(model, test, test_labels) if has_test else _in_trials(model, held)
    facts = {
        "seed": seed,
        "training_images": len(labels),
        "calibration_labels": sum(map(len, held.labels)),
        "wrong_rate": round(float(posterior.wrong_rate), 4),
        "flagged": int(posterior.flagged.sum()),
        "accuracy": scored,
    }
    return Fit(model, posterior, train, outcomes, facts)


def fit_model(
    tree: Hierarchy, table: LabelTable, source: Source, *, method_name: str, extractor: Extractor | None, seed: int
) -> tuple[Model, Posterior, dict[str, Any]]:
    """The part of `fit_table` that the first release returned."""
    fit = fit_table(tree, table, source, method_name=method_name, extractor=extractor, seed=seed)
    return fit.model, fit.posterior, fit.facts


def _on_test_images(model: Model, features: Features, labels: Indices) -> tuple[Outcomes, dict[str, Any]]:
    tree = model.method.tree
    precise, informative = tree.is_leaf[labels], rules_out_a_leaf(tree, labels)
    ranks = label_ranks(model.method, model.head, features[precise], labels[precise])
    confidence = joined([chunk.max(axis=1) for chunk in model.probabilities(features[precise])])
    predicted = likeliest_leaves(model.method, model.head, features[informative])
    error = round(100 * float(calibration_error(confidence, ranks == 0)), 2)
    scored = {"on": ON_TEST, **accuracy(ranks), "calibration_error": error}
    return Outcomes(labels[informative], predicted, confidence, ranks == 0), scored


def _in_trials(model: Model, held: HeldOut) -> tuple[Outcomes, dict[str, Any] | None]:
    tree, ranks, labels = model.method.tree, joined(held.ranks), joined(held.labels)
    scores = joined(held.scores).reshape(len(labels), len(tree.leaves))[tree.is_leaf[labels]]
    confidence = softmax(scores / (model.temperature or 1), axis=1).max(axis=1)
    is_right = tree.leaf_nodes[scores.argmax(axis=1)] == labels[tree.is_leaf[labels]]
    outcomes = Outcomes(joined(held.given), joined(held.predicted), confidence, is_right)
    if not len(ranks):
        return outcomes, None
    # A trial that holds out a class's only precise label has to guess its name, which the final model need not.
    named = ranks[joined(held.was_named)]
    guessed = {"never_named": len(ranks) - len(named), "top1_named": accuracy(named)["top1"] if len(named) else None}
    return outcomes, {"on": IN_TRIALS, **accuracy(ranks), **guessed}
