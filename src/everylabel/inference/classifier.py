"""From the folds' scores to probabilities (equations 11 and 12), for a survey's images and new ones alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Indices
from everylabel.inference.bursts import Bursts
from everylabel.inference.class_means import ClassMeans
from everylabel.inference.classes import Classes
from everylabel.inference.kernel_ridge import Kernel, KernelRidge
from everylabel.inference.likelihood import weighted_sum
from everylabel.inference.tables import RULED_OUT, Matrix, Vector, indicator, normalised, scaled_rows, softmax

SIZES, ADJUSTMENT, MEANS, RIDGE, BURST = SOURCES = "class sizes", "balance", "class means", "kernel ridge", "burst"
_LEAST_SHARE = 0.01
_RIDGE_IN_BURST = 0.5  # beside the class means, as their weights usually are


class Scores(NamedTuple):
    """What a classifier says of some images. Both have a column per leaf."""

    probabilities: Matrix
    logits: Matrix  # before any floor or ceiling, so that they still show how far a leaf stands out


@dataclass(frozen=True)
class Scorer:
    """One fold's sources of evidence. Without features, it has only the first two."""

    log_sizes: Vector
    adjustment: Vector
    means: ClassMeans | None
    ridge: KernelRidge | None

    def of_classes(self) -> list[Matrix]:
        return [self.log_sizes[None], self.adjustment[None]]


def with_burst(means: Matrix, ridge: Matrix, within: sparse.csr_array) -> list[Matrix]:
    """These two sources, and how much likelier they make each class for the whole burst than for the frame.

    `within` takes each frame's values to their mean over its burst. So copies add nothing.
    """
    if within.nnz == len(means):
        return [means, ridge, np.zeros_like(means[:1])]
    alone = softmax(means + _RIDGE_IN_BURST * ridge)
    return [means, ridge, np.log(within @ alone / alone)]


@dataclass(frozen=True)
class Refiner:
    weights: Vector  # per source
    guessing: float
    hiding: Vector  # per class, its size if nothing names it, and else 0
    sizes: Vector
    ceilings: Vector  # per class, the most probability that it can get while it has a rival
    hidden_names: Matrix  # folds × classes: 1 where the fold has hidden all precise labels of the class

    def refined(self, by_fold: Sequence[Sequence[Matrix]], allowed: Matrix) -> Matrix:
        """Images × classes: the mean of the folds. `allowed` is 1 for the classes that each image's label leaves."""
        ruled_out = RULED_OUT * (1 - allowed)
        beliefs = np.stack([softmax(weighted_sum(self.weights, scores) + ruled_out) for scores in by_fold])
        belief = beliefs.mean(axis=0)
        if len(by_fold) > 1:  # a fold stands back as far as the image seems to be of a class that it cannot know
            shares = (1 - self.hidden_names @ belief.T / (1 - 1 / len(by_fold))).clip(_LEAST_SHARE)
            belief = np.einsum("fn,fnk->nk", shares / shares.sum(axis=0), beliefs)
        belief = (1 - self.guessing) * belief * allowed + self.guessing * normalised(allowed)
        # No hidden label can show how often a class that nothing names is taken for another.
        unseen = allowed * self.hiding / (allowed @ self.sizes)[:, None]
        return self._capped((1 - unseen.sum(axis=1, keepdims=True)) * belief + unseen)

    def _capped(self, belief: Matrix) -> Matrix:
        """Equation 12. All folds can agree on a wrong name, so the likeliest class's excess goes to its rivals."""
        rows, best, rivals = np.arange(len(belief)), belief.argmax(axis=1), belief.copy()
        rivals[rows, best] = 0
        excess = (belief[rows, best] - self.ceilings[best]).clip(0) * rivals.any(axis=1)
        belief[rows, best] -= excess
        return belief + excess[:, None] * normalised(rivals)


def directions(projected: Features, dimensions: int) -> Features:
    """The points that the sources see, from those of a `Projection`."""
    return unit_rows(projected[:, :dimensions])


@dataclass(frozen=True)
class Classifier:
    """Names images by their features alone, as the folds would name a survey's image that has no label."""

    classes: Classes
    is_open: NDArray[np.bool_]  # per class
    kernel: Kernel
    refiner: Refiner
    scorers: Sequence[Scorer]

    def scores(self, projected: Features, bursts: Indices) -> Scores:
        """Rows with the same number in `bursts` are frames of one burst."""
        points, by_fold = directions(projected, self.kernel.landmarks.shape[1]), []
        basis, within = self.kernel.basis(points), Bursts(bursts).within(np.arange(len(points)))
        for scorer in self.scorers:
            assert scorer.means and scorer.ridge
            sources = with_burst(scorer.means.scores(points), scorer.ridge.scores(basis), within)
            by_fold.append(scorer.of_classes() + sources)
        return self.combined(by_fold)

    def combined(self, by_fold: Sequence[Sequence[Matrix]]) -> Scores:
        logits = np.mean([weighted_sum(self.refiner.weights, scores) for scores in by_fold], axis=0)
        belief = self.refiner.refined(by_fold, np.broadcast_to(self.is_open.astype(np.float32), logits.shape))
        return Scores(self.classes.on_leaves(belief), logits.take(self.classes.class_of_leaf, axis=1))

    def refitted(self, projected: Features, belief: sparse.csr_array, weights: Vector) -> Classifier:
        """The same weights with the sources of only these images, whose `belief` has a column per leaf."""
        points = directions(projected, self.kernel.landmarks.shape[1])
        kernel = Kernel.fit(points, weights, np.random.default_rng(0))
        targets = sparse.csr_array(belief @ indicator(self.classes.class_of_leaf, len(self.classes)))
        means = ClassMeans.fit(points, (points.T * weights) @ points, scaled_rows(targets, weights))
        ridge = KernelRidge.fit(kernel.basis(points), weights, targets)
        return replace(self, kernel=kernel, scorers=[Scorer(np.log1p(means.sizes), means.sizes * 0, means, ridge)])

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"is_open": self.is_open}
        for name in ("classes", "kernel", "refiner"):
            arrays |= _named(name, getattr(self, name))
        for number, scorer in enumerate(self.scorers):
            arrays |= {f"{number}.log_sizes": scorer.log_sizes, f"{number}.adjustment": scorer.adjustment}
            arrays |= _named(f"{number}.means", scorer.means) | _named(f"{number}.ridge", scorer.ridge)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Classifier:
        def part(name: str, kind: Any) -> Any:
            return kind(*(arrays[f"{name}.{field.name}"] for field in fields(kind)))

        scorers = [
            Scorer(
                arrays[f"{number}.log_sizes"],
                arrays[f"{number}.adjustment"],
                part(f"{number}.means", ClassMeans),
                part(f"{number}.ridge", KernelRidge),
            )
            for number in range(sum(name.endswith(".log_sizes") for name in arrays))
        ]
        parts = part("kernel", Kernel), part("refiner", Refiner)
        return cls(part("classes", Classes), arrays["is_open"], *parts, scorers)


def _named(name: str, part: Any) -> dict[str, NDArray[Any]]:
    values = {f"{name}.{field.name}": getattr(part, field.name) for field in fields(part)}
    return {key: np.asarray(value, np.float32 if np.isscalar(value) else None) for key, value in values.items()}
