"""Which folds train, validate and test."""

from dataclasses import dataclass

import numpy as np

from everylabel.annotations.table import FOLDS, Indices

DEVELOPMENT = 0  # this slice keeps to folds 1 and 2, on which slices 1 to 3 never test


@dataclass(frozen=True)
class Slice:
    """Rows of the dataset, ascending."""

    pool: Indices  # for training or validation: what a strategy labels
    is_validation: np.ndarray  # per row of the pool
    test: Indices


def tested_fold(number: int) -> int:
    return (number + 1) % FOLDS + 1


def take_slice(folds: Indices, number: int) -> Slice:
    is_test = folds == tested_fold(number)
    pool = np.flatnonzero(folds == 1 if number == DEVELOPMENT else ~is_test)
    is_validation = (folds[pool] == number % FOLDS + 1) & (number != DEVELOPMENT)
    return Slice(pool, is_validation, np.flatnonzero(is_test))
