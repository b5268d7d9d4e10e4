"""Predicted class probabilities against soft labels. Hard labels are the most probable class, the first on a tie.

F1 and kappa are not scikit-learn's: `verify` recomputes them without it, loading it would triple the time of the job
that scores, and its two take seven times as long as all of these (benchmarks/libraries.py).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CLIP = 1e-5
METRICS = ("accuracy", "macro_accuracy", "macro_f1", "kl", "ece", "total_variation")


def soft_metrics(truth: NDArray[Any], predicted: NDArray[Any]) -> dict[str, float]:
    """The accuracies and F1 are percentages."""
    predicted = predicted.astype(np.float64)
    actual, chosen, classes = truth.argmax(axis=1), predicted.argmax(axis=1), truth.shape[1]
    hits = np.bincount(actual[actual == chosen], minlength=classes)
    support, claimed = np.bincount(actual, minlength=classes), np.bincount(chosen, minlength=classes)
    occurs, is_named = support > 0, support + claimed > 0
    return {
        "accuracy": 100 * hits.sum() / len(truth),
        "macro_accuracy": 100 * np.mean(hits[occurs] / support[occurs]),
        "macro_f1": 100 * np.mean(2 * hits[is_named] / (support + claimed)[is_named]),
        "kl": kl_divergence(truth, predicted),
        "ece": calibration_error(predicted.max(axis=1), actual == chosen),
        "total_variation": np.abs(truth - predicted).sum(axis=1).mean() / 2,
    }


def kl_divergence(truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    """KL(truth ‖ predicted) in nats, the mean over images. Both are clipped, and not renormalised, as in DCIC."""
    truth, predicted = truth.clip(CLIP, 1 - CLIP), predicted.clip(CLIP, 1 - CLIP)
    return (truth * np.log(truth / predicted)).sum(axis=1).mean()


def calibration_error(confidence: NDArray[Any], is_right: NDArray[np.bool_], bins: int = 10) -> float:
    """The expected calibration error, over bins of equal width that include their upper edge."""
    bin_of = np.searchsorted(np.arange(1, bins) / bins, confidence)
    return np.abs(np.bincount(bin_of, is_right - confidence)).sum() / len(confidence)


def cohens_kappa(first: NDArray[Any], second: NDArray[Any]) -> float:
    """NaN where there is nothing to compare, or where chance alone would agree throughout."""
    if not len(first):
        return np.nan
    classes = max(first.max(), second.max()) + 1
    chance = np.bincount(first, minlength=classes) @ np.bincount(second, minlength=classes) / len(first) ** 2
    return (np.mean(first == second) - chance) / (1 - chance) if chance < 1 else np.nan
