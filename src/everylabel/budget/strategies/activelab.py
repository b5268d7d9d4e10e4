"""The peer: cleanlab's ActiveLab chooses the images, and CROWDLAB labels them, with the same model as ours.

Both take a table of images × annotators with NaN for gaps.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
from cleanlab import multiannotator
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from everylabel.annotations.table import Annotations, Matrix, earlier_repeats, shares
from everylabel.budget.pool import Labels, Pool
from everylabel.inference.out_of_sample import predict_out_of_sample

LONE_MODEL_WEIGHT = 0.35


def activelab(pool: Pool, *, rounds: int = 10, opening_share: float = 0.15) -> Labels:
    budget = pool.affordable()
    pool.ask(pool.spread(min(budget, pool.size, max(int(opening_share * budget), 2 * pool.classes))))
    if not pool.counts.any():
        return Labels.from_counts(pool.counts)
    for rounds_left in range(rounds, 0, -1):
        predicted = predict_out_of_sample(pool.embedding, pool.counts)
        scores = active_learning_scores(pool.votes(), predicted)
        pool.ask(np.resize(np.argsort(scores, kind="stable"), pool.affordable() // rounds_left))
    predicted = predict_out_of_sample(pool.embedding, pool.counts)
    probabilities = crowdlab_probabilities(pool.votes(), predicted)
    return Labels(probabilities, weights=probabilities.max(axis=1))  # CROWDLAB's quality score


def draws_as_annotators(votes: Annotations) -> Matrix:
    """Column j holds each image's j-th vote."""
    columns = earlier_repeats(votes.image)
    table = np.full((votes.image_count, columns.max() + 1), np.nan)
    table[votes.image, columns] = votes.label
    return table


def active_learning_scores(votes: Annotations, predicted: Matrix) -> NDArray[np.float64]:
    """ActiveLab's: CROWDLAB's confidence after one more, uninformed vote. The lowest are to be annotated.

    `get_active_learning_scores` would handicap the peer once votes repeat: in cleanlab 2.9 it counts votes under the
    wrong classes when it fits its temperature to a table with gaps. So the temperature is fitted here.
    """
    table, voted = draws_as_annotators(votes), votes.per_image > 0
    if votes.per_image.max() == 1:
        scores = np.empty(len(table))
        with _quiet_and_repeatable():
            scores[voted], scores[~voted] = multiannotator.get_active_learning_scores(
                table[voted], predicted[voted], None if voted.all() else predicted[~voted]
            )
        return scores
    predicted = _tempered(predicted, shares(votes.counts) * voted[:, None])
    found, confidence = _crowdlab(table[voted], predicted[voted]), predicted.max(axis=1)
    confidence[voted] = found["label_quality"]["consensus_quality_score"]
    evidence = ~np.isnan(table) @ found["annotator_weight"] + found["model_weight"]
    one_more = found["annotator_weight"].mean()
    return (evidence * confidence + one_more / predicted.shape[1]) / (evidence + one_more)


def crowdlab_probabilities(votes: Annotations, predicted: Matrix) -> Matrix:
    """The mean of model and votes under the weights that CROWDLAB returns, since it returns no soft label.

    CROWDLAB itself first blurs each vote, which gave it a worse KL on the development data. It refuses data without a
    repeated vote; there the model counts as in the strategy `pseudo_labels`.
    """
    if votes.per_image.max() == 1:
        return shares(votes.counts + LONE_MODEL_WEIGHT * predicted)
    voted, weighted = votes.per_image > 0, np.zeros(predicted.shape)
    found = _crowdlab(draws_as_annotators(votes)[voted], predicted[voted])
    np.add.at(weighted, (votes.image, votes.label), found["annotator_weight"][earlier_repeats(votes.image)])
    return shares(weighted + found["model_weight"] * predicted)


def _crowdlab(table: Matrix, predicted: Matrix) -> dict[str, Any]:
    with _quiet_and_repeatable():
        return multiannotator.get_label_quality_multiannotator(
            table,
            predicted,
            return_detailed_quality=False,
            return_annotator_stats=False,
            return_weights=True,
            verbose=False,
        )


def _tempered(predicted: Matrix, targets: Matrix) -> Matrix:
    """The predictions at the temperature with the least cross-entropy, in the range that cleanlab searches."""
    logits = np.log(predicted.clip(min=1e-30), dtype=np.float64)
    best = minimize_scalar(lambda t: -np.vdot(targets, log_softmax(logits / t, axis=1)), bounds=(0.1, 8))
    return softmax(logits / best.x, axis=1)


@contextmanager
def _quiet_and_repeatable() -> Iterator[None]:
    np.random.seed(0)  # noqa: NPY002 - cleanlab breaks ties with the global generator
    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        yield
