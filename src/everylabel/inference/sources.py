"""The features' two sources of evidence: likeness to each class's mean, and to single images (equations 2 and 3).

The second serves classes with several looks.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from everylabel.features.kernel import LANDMARKS, Kernel
from everylabel.features.projection import Features, unit_rows
from everylabel.inference import priors
from everylabel.inference.tables import Matrix, Vector, row_products, scaled_rows

_TYPICAL_IMAGES = 512  # which set the scale of the scores


@dataclass(frozen=True)
class ClassMeans:
    whitening: Features  # evens out the variation within classes, as in linear discriminant analysis
    sums: Features  # classes × dimensions, whitened
    sizes: Vector  # bursts per class
    scale: float = 1.0  # gives an image's scores a standard deviation of about 1
    background: float = 0.0  # the cosine to a class without images

    @classmethod
    def fit(cls, points: Features, moments: Features, members: sparse.csr_array) -> ClassMeans:
        """`members` (images × classes) and the points' second `moments` both count a burst once."""
        sums, sizes = members.T @ points, members.sum(axis=0)
        scatter = moments - (sums.T / (sizes + 1e-6)) @ sums
        share = priors.SHRINKAGE + priors.SHRINKAGE_BURSTS / (1 + float(sizes.sum()))
        shrinkage = share * max(np.trace(scatter), 0) + 1e-3 * np.trace(moments) + 1e-6
        scatter[np.diag_indices_from(scatter)] += shrinkage / len(scatter)
        whitening = linalg.lapack.strtri(linalg.cholesky(scatter, check_finite=False))[0]

        typical = points[:: 1 + len(points) // _TYPICAL_IMAGES]
        whitening /= np.linalg.norm(typical @ whitening) / len(typical) ** 0.5 + 1e-12
        means = cls(whitening, sums @ whitening, sizes)
        cosines = means.scores(typical)
        background = priors.BACKGROUND * float(cosines.max(axis=1).mean())
        return replace(means, scale=1 / (float(cosines.std(axis=1).mean()) + 1e-3), background=background)

    def scores(self, points: Features, own: tuple[sparse.csr_array, Features] | None = None) -> Matrix:
        """Images × classes.

        `own` is left out of the means: for each image, what its burst adds to each class, and the burst's centre.
        """
        directions = unit_rows(points @ self.whitening)
        products, squares = directions @ self.sums.T, row_products(self.sums, self.sums)
        if own is None:
            return self._cosines(products, squares, self.sizes)

        (image, column), shares, centres = own[0].tocoo().coords, own[0].data, own[1] @ self.whitening
        own_products = products[image, column] - shares * row_products(directions, centres)[image]
        towards_sums = (centres @ self.sums.T)[image, column]
        own_squares = squares[column] - 2 * shares * towards_sums + shares**2 * row_products(centres, centres)[image]
        scores = self._cosines(products, squares, self.sizes)
        scores[image, column] = self._cosines(own_products, own_squares.clip(0), (self.sizes[column] - shares).clip(0))
        return scores

    def _cosines(self, products: Matrix, squares: Vector, sizes: Vector) -> Matrix:
        """A class of few images could lie anywhere, so its score tends to the background."""
        unknown = priors.MEAN_PRIOR_IMAGES / (sizes + priors.MEAN_PRIOR_IMAGES)
        scores: Matrix = products * (self.scale / np.sqrt(squares + priors.MEAN_PRIOR_IMAGES)).astype(np.float32)
        scores += self.scale * self.background * unknown
        return scores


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
