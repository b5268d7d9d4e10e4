"""The model that the budget's strategies share: a ridge regression, which leaves one image out in closed form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Matrix, shares
from everylabel.features.projection import Features
from everylabel.inference.score_scaling import Calibration

PENALTIES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], np.float32)
_MOST_ROWS_FOR_PENALTY = 4096


class LeaveOneOut:
    """A model on the labelled `rows`. All that is costly is done here, so that trying new targets is cheap."""

    def __init__(self, embedding: Features, rows: NDArray[np.int64]):
        self.embedding, self.rows = embedding, rows
        labelled = embedding[rows]
        if len(rows) < embedding.shape[1]:  # the smaller of the two Gram matrices has the same spectrum
            energies, vectors = np.linalg.eigh(labelled @ labelled.T)
            axes = labelled.T @ (vectors / np.sqrt(energies.clip(min=1e-4)))
        else:
            energies, axes = np.linalg.eigh(labelled.T @ labelled)
        self.energies, self.axes, self.rotated = energies.clip(min=0), axes, labelled @ axes
        self.inverses = 1 / (self.energies[:, None] + PENALTIES)
        self.leverages = (np.square(self.rotated) @ self.inverses).clip(max=0.999)

    def scores(self, targets: NDArray[Any]) -> Matrix:
        """For all images, a score per class that owes nothing to the image's own row of `targets`."""
        centred = (targets - targets.mean(axis=0)).astype(np.float32)
        moments = self.rotated.T @ centred
        some = slice(None, None, 1 + len(centred) // _MOST_ROWS_FOR_PENALTY)

        def left_out_error(index: int) -> float:
            residuals = centred[some] - self.rotated[some] @ (moments * self.inverses[:, [index]])
            return np.square(residuals / (1 - self.leverages[some, index, None])).sum()

        best = min(range(len(PENALTIES)), key=left_out_error)
        scores = self.embedding @ (self.axes @ (moments * self.inverses[:, [best]]))
        leverage = self.leverages[:, [best]]
        scores[self.rows] = (scores[self.rows] - leverage * centred) / (1 - leverage)
        return scores.astype(np.float64)


def predict_out_of_sample(embedding: Features, counts: NDArray[Any]) -> Matrix:
    """Class probabilities for every image from the other images' votes, calibrated to foretell those."""
    voted = np.flatnonzero(counts.any(axis=1))
    if not len(voted):
        return shares(counts)
    targets = shares(counts[voted])
    scores = LeaveOneOut(embedding, voted).scores(targets)
    calibration = Calibration(counts.shape[1])
    calibration.fit_to_targets(scores[voted], targets)
    return np.exp(calibration.log_probabilities(scores))
