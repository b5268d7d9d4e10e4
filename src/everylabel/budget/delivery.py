"""Checks what a strategy returns, and brings it into the compact form that is stored, scored and trained on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.budget.ledger import RuleViolation
from everylabel.budget.pool import Derived, Labels
from everylabel.budget.stored import STORED, Arrays

MAX_DERIVED_PER_IMAGE = 4
_TOLERANCE = 1e-3


def accept(labels: Any, size: int, classes: int) -> Arrays:
    """Weights are scaled to a maximum of 1, or a strategy could switch off the fixed model's penalty."""
    if not isinstance(labels, Labels):
        raise RuleViolation(f"returned {type(labels).__name__}, not Labels")
    weights = _weights(labels.weights, size, "weights")
    arrays = {"weights": weights}
    if labels.derived is not None:
        arrays |= _derived(labels.derived, size, classes)
    weight_keys = [key for key in arrays if key.endswith("weights")]
    most = max(arrays[key].max(initial=0) for key in weight_keys) or 1
    for key in weight_keys:
        arrays[key] = np.where(arrays[key] > 0, (arrays[key] / most).clip(min=1e-6), 0).astype(STORED)
    probabilities = _numbers(labels.probabilities, (size, classes), "probabilities")
    probabilities[weights == 0] = 1 / classes
    return arrays | {"probabilities": _distributions(probabilities, "probabilities")}


def _derived(derived: Derived, size: int, classes: int) -> Arrays:
    sources = np.asarray(derived.sources)
    if sources.ndim != 2 or sources.dtype.kind not in "iu":
        raise RuleViolation("returned derived images whose sources are not rows of ids")
    if len(outside := sources[(sources < 0) | (sources >= size)]):
        raise RuleViolation(f"derived an image from id {outside[0]}, which is not in the pool")
    if len(sources) > MAX_DERIVED_PER_IMAGE * size:
        raise RuleViolation(
            f"derived {len(sources):,} images, and the limit is {MAX_DERIVED_PER_IMAGE} per image of the pool"
        )
    shares = _numbers(derived.shares, sources.shape, "derived shares")
    probabilities = _numbers(derived.probabilities, (len(sources), classes), "derived probabilities")
    return {
        "derived_sources": sources,
        "derived_shares": _distributions(shares, "derived shares"),
        "derived_probabilities": _distributions(probabilities, "derived probabilities"),
        "derived_weights": _weights(derived.weights, len(sources), "derived weights"),
    }


def _numbers(given: Any, shape: tuple[int, ...], what: str) -> NDArray[np.float64]:
    try:
        numbers = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise RuleViolation(f"returned {what} that are not an array of numbers") from None
    if numbers.shape != shape:
        raise RuleViolation(f"returned {what} of shape {numbers.shape}, not {shape}")
    return numbers


def _weights(given: Any, count: int, what: str) -> NDArray[np.float64]:
    weights = np.ones(count) if given is None else _numbers(given, (count,), what)
    if len(broken := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise RuleViolation(
            f"returned {what} that are not all finite and at least 0: row {broken[0]} has {weights[broken[0]]}"
        )
    return weights


def _distributions(rows: NDArray[np.float64], what: str) -> NDArray[Any]:
    faults = {
        "holds NaN or infinity": ~np.isfinite(rows).all(axis=1),
        "holds a negative number": (rows < 0).any(axis=1),
        "does not sum to 1": np.abs(np.nan_to_num(rows, posinf=0, neginf=0).sum(axis=1) - 1) > _TOLERANCE,
    }
    for cause, is_broken in faults.items():
        if is_broken.any():
            raise RuleViolation(f"returned {what} that are none: row {is_broken.argmax()} {cause}")
    return (rows / rows.sum(axis=1, keepdims=True)).astype(STORED)
