"""The second source of evidence: likeness to single images, for classes with several looks (equation 3)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from everylabel.features.kernel import LANDMARKS, Kernel
from everylabel.features.projection import Features
from everylabel.inference import priors
from everylabel.inference.tables import Matrix, Vector, scaled_rows


def ridge_kernel(points: Features, weights: Vector, rng: np.random.Generator) -> Kernel:
    """Coordinates B in which B Bᵀ is the hat matrix of a kernel ridge regression."""
    kernel = Kernel.through(points[rng.permutation(len(points))[:LANDMARKS]], priors.RIDGE_SHARPNESS)
    basis = kernel.basis(points)
    gram = (basis.T * weights) @ basis + priors.RIDGE_PENALTY * np.eye(basis.shape[1], dtype=np.float32)
    return replace(kernel, mapping=kernel.mapping @ linalg.lapack.strtri(linalg.cholesky(gram))[0])


def leaving_bursts_out(basis: Features, weights: Vector, starts: Vector) -> sparse.csr_array:
    """(I - H)⁻¹ for each burst's block of the hat matrix H. It turns residuals into those of a fit without the burst.

    A burst is the rows from one of `starts` to the next.
    """
    lengths, values, rows, columns = np.diff(starts), [], [], []
    for length in np.unique(lengths):
        frames = starts[:-1][lengths == length, None] + np.arange(length)
        hats = basis[frames] @ basis[frames].transpose(0, 2, 1) * weights[frames][:, None]
        values.append(np.linalg.inv(np.eye(length, dtype=np.float32) - hats).ravel())
        rows.append(frames.repeat(length))
        columns.append(frames.repeat(length, axis=0).ravel())
    return sparse.csr_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))))


@dataclass(frozen=True)
class KernelRidge:
    coefficients: Features  # landmarks × classes
    mean: Vector  # of the targets

    @classmethod
    def fit(cls, basis: Features, weights: Vector, targets: sparse.csr_array) -> KernelRidge:
        members = scaled_rows(targets, weights)
        mean = members.sum(axis=0) / weights.sum()
        return cls((members.T @ basis).T - np.outer(weights @ basis, mean), mean)

    def scores(self, basis: Features, own: tuple[sparse.csr_array, sparse.csr_array] | None = None) -> Matrix:
        """Images × classes. To leave each burst out, `own` has the images' targets and `leaving_bursts_out`."""
        shares = basis @ self.coefficients + self.mean
        if own is not None:
            targets = own[0].toarray()
            shares = targets - own[1] @ (targets - shares)
        # A smooth floor, since a small share may be noise, or negative.
        return np.log((shares + np.sqrt(np.square(shares) + priors.RIDGE_NOISE**2)) / 2)
