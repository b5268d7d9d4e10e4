"""How much an image resembles each leaf, judged by the other images alone."""

import numpy as np
from scipy import linalg, sparse

from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Indices
from everylabel.inference.tables import Matrix, Table

SHRINKAGE = 0.2  # added to each variance within leaves, as a share of the mean variance
PRIOR_IMAGES = 0.3  # the direction of a leaf with about so few images counts for less
LOOK_ALIKES, LOOK_ALIKE_DECAY = 6, 1.5
ALLOWANCE = 0.55  # the similarity to a leaf without images, as a share of the typical one to an image's own leaf
OWN_ALLOWANCE = 0.4  # more, for the leaf that the image is taken for
_MAX_LEVERAGE = 0.9


class Prototypes:
    """A mean per leaf, in coordinates that whiten the variation within leaves, as in discriminant analysis.

    `points` are centred, and `scatter` is their `points.T @ points`. Image i belongs to the leaves `columns[i]`
    with `weights[i]`, which sum to 1.
    """

    def __init__(self, points: Features, scatter: Matrix, columns: Indices, weights: Matrix, leaf_count: int):
        self.points, self.columns, self.weights = points, columns, weights
        members = _by_leaf(columns, weights, leaf_count)
        sums = members.T @ points
        self.sizes = np.maximum(members.sum(axis=0), np.float32(1e-6))
        within = scatter - (sums.T / self.sizes) @ sums
        # The floor is for leaves that do not vary at all.
        ridge = SHRINKAGE * max(np.trace(within), 0.01 * np.trace(scatter), 1e-6) / len(within)
        factor = linalg.cholesky(within + np.float32(ridge) * np.eye(len(within), dtype=np.float32))
        self.whitening = linalg.lapack.strtri(factor)[0]
        self.sums = sums @ self.whitening
        self.squared_sums = np.square(self.sums).sum(axis=1)
        self.floor = PRIOR_IMAGES * np.vdot(scatter @ self.whitening, self.whitening) / len(points) + np.float32(1e-12)
        # The cosine of an image to its leaf's true mean, from the share of the variance that lies between leaves.
        total = self.floor / PRIOR_IMAGES * len(points)
        explained = np.sum(self.squared_sums / np.maximum(self.sizes, 1)) / total - np.minimum(
            self.sizes, 1
        ).sum() / len(points)
        self.typical = np.sqrt(np.clip(explained, 0.02, 0.9), dtype=np.float32)

    def similarities(self, rows: Indices) -> Matrix:
        """Rows × leaves: cosines, with each image left out of the means and the whitening.

        Otherwise an image would confirm whatever it was last taken for, a wrong label included.
        """
        points, columns, weights = self.points[rows] @ self.whitening, self.columns[rows], self.weights[rows]
        probes = self._undo_own_whitening(points, columns, weights)
        result = probes @ self.sums.T
        # Where the image has weight, the leaf's sum is `sums - weight * point`. The probe stands in for the point
        # in the length of that sum, which saves a second product.
        products = np.take_along_axis(result, columns, axis=1)
        length = _dots(probes, points)
        squared = self.squared_sums[columns] - 2 * weights * products + weights**2 * length
        own = (products - weights * length) / np.sqrt(np.maximum(squared, 0) + self.floor)
        result /= np.sqrt(self.squared_sums + self.floor)
        np.put_along_axis(result, columns, own, axis=1)
        result /= np.sqrt(np.maximum(length, np.float32(1e-12)))
        allowance = self._allowance(self.sizes)
        result += allowance
        result[np.arange(len(rows))[:, None], columns] += (
            self._allowance(self.sizes[columns] - weights) * (1 + OWN_ALLOWANCE * weights) - allowance[columns]
        )
        return result

    def look_alikes(self) -> sparse.coo_array:
        """Leaves × leaves: weights on the nearest few means, falling with their rank. Empty leaves have none."""
        filled = np.flatnonzero(self.sizes > 0.5)
        means, count = self.sums[filled] / np.sqrt(self.squared_sums[filled, None] + self.floor), len(self.sums)
        ranks = np.arange(1, min(LOOK_ALIKES + 1, len(filled)))
        nearest = np.empty((len(filled), len(ranks)), np.int64)
        for start in range(0, len(filled), 1024):
            distances = -(means[start : start + 1024] @ means.T)
            np.fill_diagonal(distances[:, start:], np.inf)
            nearest[start : start + 1024] = np.argpartition(distances, ranks - 1 if len(ranks) else 0)[:, : len(ranks)]
        weights = np.tile(ranks**-LOOK_ALIKE_DECAY / np.sum(ranks**-LOOK_ALIKE_DECAY), len(filled))
        return sparse.coo_array((weights, (filled.repeat(len(ranks)), filled[nearest].ravel())), shape=(count, count))

    def _allowance(self, sizes: Matrix) -> Matrix:
        """The mean of a few images points only roughly at the next. Unaided, a rare leaf would lose its own images."""
        sizes = np.maximum(sizes, 0)
        return ALLOWANCE * self.typical * (1 - np.sqrt(sizes / (sizes + self.typical**-2 - 1)))

    def _undo_own_whitening(self, points: Matrix, columns: Indices, weights: Matrix) -> Matrix:
        """The whitening has shrunk each image's own deviation from its leaf. Sherman-Morrison stretches it back."""
        shares = weights / self.sizes[columns]
        residuals = points - _by_leaf(columns, shares, len(self.sums)) @ self.sums
        gain = 1 / np.maximum(1 - _dots(weights, shares), 0.5)
        leverage = np.minimum(gain * _dots(residuals, residuals), _MAX_LEVERAGE)
        return points + residuals * (gain * _dots(points, residuals) / (1 - leverage))


def _dots(first: Matrix, second: Matrix) -> Matrix:
    return np.einsum("nd,nd->n", first, second)[:, None]


def _by_leaf(columns: Indices, values: Matrix, width: int) -> Table:
    if columns.shape[1] == width:
        dense = np.empty_like(values)
        np.put_along_axis(dense, columns, values, axis=1)
        return dense
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(columns), width))
