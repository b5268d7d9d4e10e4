"""What a strategy delivers: checked, and in the compact form that is stored, scored and trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.budget.pool import Derived, Labels, RuleViolation
from everylabel.training.predictions import read_arrays, write_arrays

FORMAT_VERSION = 1
STORED = np.float16  # three digits, down to where KL clips
MAX_DERIVED_PER_IMAGE = 4
_TOLERANCE = 1e-3

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class BudgetRun:
    """Delivered labels, or the fixed model's predictions for the test images."""

    facts: dict[str, Any]
    arrays: Arrays


def write_runs(path: Path, runs: Sequence[BudgetRun]) -> None:
    arrays = {f"{index}/{key}": array for index, run in enumerate(runs) for key, array in run.arrays.items()}
    write_arrays(path, {"version": FORMAT_VERSION, "runs": [run.facts for run in runs]}, arrays)


def read_runs(path: Path) -> list[BudgetRun]:
    header, arrays = read_arrays(path, FORMAT_VERSION)
    return [
        BudgetRun(facts, {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{index}/")})
        for index, facts in enumerate(header["runs"])
    ]


def accept(labels: Any, size: int, classes: int) -> Arrays:
    """The labels' arrays. Weights are scaled to at most 1, or a strategy could switch off the model's penalty."""
    if not isinstance(labels, Labels):
        raise RuleViolation(f"returned {type(labels).__name__}, not Labels")
    arrays = _soft_labels(labels, size, classes)
    if labels.derived is not None:
        arrays |= {f"derived_{key}": array for key, array in _blends(labels.derived, size, classes).items()}
    weight_keys = [key for key in arrays if key.endswith("weights")]
    most = max(arrays[key].max(initial=0) for key in weight_keys) or 1
    for key in weight_keys:
        arrays[key] = np.where(arrays[key] > 0, (arrays[key] / most).clip(min=1e-6), 0).astype(STORED)
    return arrays


def _soft_labels(given: Labels | Derived, count: int, classes: int, kind: str = "") -> Arrays:
    """The weights and probabilities. A row that is dropped counts as uniform."""
    weights = np.ones(count) if given.weights is None else _numbers(given.weights, (count,), f"{kind}weights")
    if len(broken := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise RuleViolation(
            f"returned {kind}weights that are not all finite and at least 0: row {broken[0]} has {weights[broken[0]]}"
        )
    probabilities = _numbers(given.probabilities, (count, classes), f"{kind}probabilities")
    probabilities[weights == 0] = 1 / classes
    return {"weights": weights, "probabilities": _distributions(probabilities, f"{kind}probabilities")}


def _blends(derived: Derived, size: int, classes: int) -> Arrays:
    sources = np.asarray(derived.sources)
    if sources.ndim != 2 or sources.dtype.kind not in "iu":
        raise RuleViolation("returned derived images whose sources are not rows of ids")
    if len(outside := sources[(sources < 0) | (sources >= size)]):
        raise RuleViolation(f"derived an image from id {outside[0]}, which is not in the pool")
    if len(sources) > MAX_DERIVED_PER_IMAGE * size:
        raise RuleViolation(
            f"derived {len(sources):,} images, and the limit is {MAX_DERIVED_PER_IMAGE} per image of the pool"
        )
    shares = _distributions(_numbers(derived.shares, sources.shape, "derived shares"), "derived shares")
    return {"sources": sources, "shares": shares} | _soft_labels(derived, len(sources), classes, "derived ")


def _numbers(given: Any, shape: tuple[int, ...], what: str) -> NDArray[np.float64]:
    try:
        numbers = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise RuleViolation(f"returned {what} that are not an array of numbers") from None
    if numbers.shape != shape:
        raise RuleViolation(f"returned {what} of shape {numbers.shape}, not {shape}")
    return numbers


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
