"""Fits, calibrates and scores a model on a table of labels."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.common.log import log
from everylabel.datasets.formats.table import LabelTable
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior, infer
from everylabel.methods import create_method
from everylabel.metrics.soft import calibration_error
from everylabel.model.fitted import Model
from everylabel.model.temperature import fit_temperature
from everylabel.model.validation import accuracy, cross_validate, label_ranks
from everylabel.training.frozen import train_frozen

_PROJECTION_ROWS = 20_000

Source = Callable[[], Iterable[Features]]


def project(
    source: Source, rows: Indices, is_test: NDArray[np.bool_], seed: int
) -> tuple[Projection, Features, Features]:
    """The projection of the training images, and what it makes of those and of the test images.

    `source()` yields all features in chunks, of which `rows` are the table's. They are never in memory at once.
    """
    sample = np.sort(np.random.default_rng(seed).permutation(rows[~is_test])[:_PROJECTION_ROWS])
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


def fit_model(
    tree: Hierarchy, table: LabelTable, source: Source, *, method_name: str, extractor: Extractor | None, seed: int
) -> tuple[Model, Posterior, dict[str, Any]]:
    """The model of all training images, their refined labels, and facts for the model's card."""
    images, is_test = table.samples.images, table.is_test
    rows = np.arange(len(images)) if extractor else np.array(images.feature_rows)
    projection, train, test = project(source, rows, is_test, seed)
    labels, method = table.samples.labels[~is_test], create_method(method_name, tree)

    annotations = table.annotations.of_images(~is_test)
    held = cross_validate(method, train, annotations, table.groups[~is_test], seed)
    temperature = None
    if held.labels:
        temperature = fit_temperature(tree, np.concatenate(held.scores), np.concatenate(held.labels))

    log.info("Training %s on all %d training images.", method_name, len(labels))
    head, _ = train_frozen(method, train, annotations, seed=seed)
    refinement = getattr(method, "refinement", None) or infer(tree, annotations, train, seed=seed)
    model = Model(method_name, method, projection, head, temperature, extractor)

    facts: dict[str, Any] = {
        "seed": seed,
        "training_images": len(labels),
        "calibration_labels": sum(map(len, held.labels)),
        "wrong_rate": round(float(refinement.wrong_rate), 4),
        "flagged": int(refinement.flagged.sum()),
        "accuracy": None,
    }
    test_labels = table.samples.labels[is_test]
    if (is_scored := tree.is_leaf[test_labels]).any():
        facts["accuracy"] = _test_accuracy(model, test[is_scored], test_labels[is_scored])
    elif sum(map(len, held.ranks)):
        facts["accuracy"] = {"on": "held-out precise labels", **accuracy(np.concatenate(held.ranks))}
    return model, refinement, facts


def _test_accuracy(model: Model, features: Features, labels: Indices) -> dict[str, Any]:
    ranks = label_ranks(model.method, model.head, features, labels)
    confidence = np.concatenate([chunk.max(axis=1) for chunk in model.probabilities(features)])
    error = round(100 * float(calibration_error(confidence, ranks == 0)), 2)
    return {"on": "test images", **accuracy(ranks), "calibration_error": error}
