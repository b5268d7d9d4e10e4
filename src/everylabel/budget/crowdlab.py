"""cleanlab's ActiveLab and CROWDLAB, for comparison. Both take a table of images × annotators with NaN for gaps."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

import numpy as np
from cleanlab import multiannotator
from cleanlab.internal import multiannotator_utils
from numpy.typing import NDArray

from everylabel.annotations.table import Matrix, Votes, shares
from everylabel.budget.ledger import earlier_repeats

LONE_MODEL_WEIGHT = 0.35


def draws_as_annotators(votes: Votes) -> Matrix:
    """Column j holds each image's j-th vote."""
    columns = earlier_repeats(votes.image)
    table = np.full((votes.image_count, columns.max() + 1), np.nan)
    table[votes.image, columns] = votes.label
    return table


def active_learning_scores(table: Matrix, predicted: Matrix) -> NDArray[np.float64]:
    """The lowest are to be annotated."""
    voted = ~np.isnan(table).all(axis=1)
    scores = np.empty(len(table))
    with _quick_and_repeatable():
        scores[voted], scores[~voted] = multiannotator.get_active_learning_scores(
            table[voted], predicted[voted], None if voted.all() else predicted[~voted]
        )
    return scores


def crowdlab_probabilities(table: Matrix, predicted: Matrix) -> Matrix:
    """The mean of model and votes under the weights that CROWDLAB returns, since it returns no soft label.

    CROWDLAB itself first blurs each vote, which gave it a worse KL on the development data. It refuses data without a
    repeated vote; there the model counts as in the strategy `pseudo_labels`.
    """
    has_vote, classes = ~np.isnan(table), predicted.shape[1]
    voted, repeated = has_vote.any(axis=1), has_vote.sum(axis=1) > 1
    if not repeated.any():
        return shares(_tally(table, classes) + LONE_MODEL_WEIGHT * predicted)
    with _quick_and_repeatable():
        found = multiannotator.get_label_quality_multiannotator(
            table[voted],
            predicted[voted],
            return_detailed_quality=False,
            return_annotator_stats=False,
            return_weights=True,
            verbose=False,
        )
    return shares(_tally(table, classes, found["annotator_weight"]) + found["model_weight"] * predicted)


def _tally(table: Matrix, classes: int, weights: NDArray[np.float64] | None = None) -> NDArray[Any]:
    rows, columns = np.nonzero(~np.isnan(table))
    cells = rows * classes + table[rows, columns].astype(int)
    return np.bincount(cells, None if weights is None else weights[columns], len(table) * classes).reshape(-1, classes)


def _soft_cross_entropy(table: Matrix, predicted: Matrix) -> NDArray[np.float64]:
    classes = predicted.shape[1]
    return -(shares(_tally(table, classes)) * np.log(predicted.clip(min=1e-30))).sum(axis=1) / np.log(classes)


@contextmanager
def _quick_and_repeatable() -> Iterator[None]:
    """Swaps the loop that scores a temperature, most of ActiveLab's time, for NumPy.

    That also mends it: in cleanlab 2.9, it counts votes under the wrong classes when the table holds floats.
    """
    np.random.seed(0)  # noqa: NPY002 - cleanlab breaks ties with the global generator
    quick = patch.object(multiannotator_utils, "compute_soft_cross_entropy", _soft_cross_entropy)
    with quick, warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        yield
