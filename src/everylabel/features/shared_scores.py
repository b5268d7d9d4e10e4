"""Spares a slow model the photographs whose look-alikes it has scored already, and scored alike."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.common.messages import progress
from everylabel.features.projection import Features, Projection, unit_rows

_NEIGHBOURS = 3  # that must agree. With five, more images were scored and no more were right.
_DIMENSIONS, _PROJECTION_ROWS = 128, 2000  # further images leave the projection, and so the choice, as it is
_FIRST_ROUND, _GROWTH = 32, 0.1  # images, and the share by which each further round adds to them


def shared_scores(features: Features, score: Callable[[Sequence[int]], Features]) -> tuple[Features, int]:
    """Probabilities for every image, and how many images were given to `score` for that.

    The images' `features` come in random order. `score` gives the log probabilities of some rows.
    Images are scored in rounds, until each of the others lies among scored ones that agree. It gets their mean.
    """
    count, points = len(features), unit_rows(Projection.fit(features[:_PROJECTION_ROWS], _DIMENSIONS)(features))
    best_class = np.full(count, -1)  # of the scored images
    nearest, likeness = np.empty((count, 0), np.intp), np.empty((count, 0), np.float32)
    unsettled = np.arange(count)
    with progress(None, "Scoring images", total=count, unit=" images") as bar:
        while len(unsettled):
            new = unsettled[: max(_FIRST_ROUND, int(_GROWTH * np.sum(best_class >= 0)))]
            best_class[new] = score(new.tolist()).argmax(axis=1)
            nearest, likeness = np.c_[nearest, np.tile(new, (count, 1))], np.c_[likeness, points @ points[new].T]
            kept = np.argpartition(-likeness, min(_NEIGHBOURS, count) - 1, axis=1)[:, :_NEIGHBOURS]
            nearest, likeness = np.take_along_axis(nearest, kept, axis=1), np.take_along_axis(likeness, kept, axis=1)
            agree = np.ptp(best_class[nearest], axis=1) == 0
            # An image of a rare class lies outside its neighbours, though they may agree on a class like it.
            lies_among = likeness.max(axis=1) >= _least_likeness(points[nearest])
            unsettled = np.flatnonzero((best_class < 0) & ~(agree & lies_among))
            bar.update(count - len(unsettled) - bar.n)
    scored = np.flatnonzero(best_class >= 0)
    nearest[scored] = scored[:, None]
    cells = np.arange(count).repeat(nearest.shape[1]), np.searchsorted(scored, nearest.ravel())
    averaging = sparse.csr_array((np.full(nearest.size, 1 / nearest.shape[1], np.float32), cells))
    return averaging @ np.exp(score(scored.tolist())), len(scored)


def _least_likeness(groups: Features) -> NDArray[np.float32]:
    """For each group of points, the cosine of the two that lie farthest apart."""
    return (groups @ groups.transpose(0, 2, 1)).min(axis=(1, 2))
