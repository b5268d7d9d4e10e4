"""Sets precise labels aside where the data brings no test split."""

import numpy as np
from numpy.typing import NDArray

from everylabel.common.messages import log
from everylabel.hierarchy.graph import Indices

FOLDS = 5
SHARE = 1 / FOLDS


def split_whole_bursts(
    is_test: NDArray[np.bool_], is_precise: NDArray[np.bool_], groups: Indices, bursts: Indices
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which images a study trains on, and which it tests on. No burst has frames on both sides.

    `is_test` is the data's own split. Without one, whole groups are held out, or whole bursts where there are no
    groups to choose from.
    """
    if not is_test.any():
        is_test = hold_out(is_precise, groups_or_bursts(groups, bursts))
        if not is_test.any():
            is_test = hold_out(is_precise, bursts)
        log.info("No row has the split `test`, so %d precise labels are held out.", (is_test & is_precise).sum())
    elif unscored := (is_test & ~is_precise).sum():
        log.info("%d test images have no precise label, and are left out.", unscored)
    shares_a_burst = ~is_test & np.isin(bursts, bursts[is_test & is_precise])
    if shares_a_burst.any():
        log.warning("%d training images share a `sequence` with a test image, and are left out.", shares_a_burst.sum())
    return ~is_test & ~shares_a_burst, is_test & is_precise


def groups_or_bursts(groups: Indices, bursts: Indices) -> Indices:
    """A number for what is held out whole: an image's group if it shares one, and else its burst."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(sizes[group_of] > 1, group_of, len(groups) + np.unique(bursts, return_inverse=True)[1])


def hold_out(is_precise: NDArray[np.bool_], groups: Indices, seed: int = 0, share: float = SHARE) -> NDArray[np.bool_]:
    """Whole groups that hold about this share of the precise labels; none where fewer than two groups have any."""
    candidates, sizes = np.unique(groups[is_precise], return_counts=True)
    if len(candidates) < 2:
        return np.zeros(len(groups), bool)
    order = np.random.default_rng(seed).permutation(len(candidates))
    reached = np.cumsum(sizes[order])[:-1]
    count = 1 + np.abs(reached - share * sizes.sum()).argmin()
    return np.isin(groups, candidates[order[:count]])


def assign_folds(labels: Indices, is_precise: NDArray[np.bool_], groups: Indices, seed: int = 0) -> Indices:
    """A fold for each row. Groups stay whole, and are dealt out label by label, those with precise labels first."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = shuffled[np.lexsort((labels[shuffled], ~is_precise[shuffled]))]
    _, first_turn, group_of = np.unique(groups[order], return_index=True, return_inverse=True)
    folds = np.empty(len(labels), np.int64)
    folds[order] = (first_turn.argsort().argsort() % FOLDS)[group_of]
    return folds
