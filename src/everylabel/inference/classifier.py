"""From the sources' scores to probabilities (equations 11 and 12), for a survey's images and new ones alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.features.kernel import Kernel
from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Indices
from everylabel.inference.bursts import Bursts
from everylabel.inference.classes import Classes
from everylabel.inference.likelihood import weighted_sum
from everylabel.inference.sources import ClassMeans, KernelRidge, ridge_kernel
from everylabel.inference.tables import RULED_OUT, TINY, Matrix, Vector, indicator, normalised, scaled_rows, softmax

SIZES, ADJUSTMENT, MEANS, RIDGE, BURST = SOURCES = "class sizes", "balance", "class means", "kernel ridge", "burst"
_RIDGE_IN_BURST = 0.5  # beside the class means, as their weights usually are


class Scores(NamedTuple):
    """What a classifier says of some images. Both have a column per leaf."""

    probabilities: Matrix
    logits: Matrix  # before any floor or ceiling, so that they still show how far a leaf stands out


@dataclass(frozen=True)
class Scorer:
    """The sources of evidence of a fold or a classifier. Without features, there are only the first two."""

    log_sizes: Vector
    adjustment: Vector
    means: ClassMeans | None
    ridge: KernelRidge | None

    @classmethod
    def fit(
        cls, points: Features, basis: Features, weights: Vector, belief: sparse.csr_array, adjustment: Vector
    ) -> Scorer:
        """From a finished `belief` (images × classes), to which every label has contributed."""
        means = ClassMeans.fit(points, (points.T * weights) @ points, scaled_rows(belief, weights))
        return cls(np.log1p(means.sizes), adjustment, means, KernelRidge.fit(basis, weights, belief))

    def of_classes(self) -> list[Matrix]:
        return [self.log_sizes[None], self.adjustment[None]]


def with_burst(means: Matrix, ridge: Matrix, within: sparse.csr_array, is_blank: NDArray[np.bool_]) -> list[Matrix]:
    """These two sources, and how much likelier they make each species for the whole burst than for the frame.

    `within` takes each frame's values to their mean over its burst. So copies add nothing. Animals enter and leave
    during a burst, so a frame says nothing about whether another is blank, and a blank one nothing about the species.
    """
    if within.nnz == len(means):
        return [means, ridge, np.zeros_like(means[:1])]
    logits = means + _RIDGE_IN_BURST * ridge
    is_occupied = softmax(logits) @ ~is_blank
    alone = softmax(logits + RULED_OUT * is_blank)
    together = normalised(within @ (alone * is_occupied[:, None]))
    return [means, ridge, np.log((together + TINY) / alone) * ~is_blank]


@dataclass(frozen=True)
class Refiner:
    weights: Vector  # per source
    guessing: float
    hiding: Vector  # per class, its size if nothing names it, and else 0
    sizes: Vector
    ceilings: Vector  # per class, the most probability that it can get while it has a rival

    def belief(self, scores: Sequence[Matrix], allowed: Matrix) -> Matrix:
        """Images × classes, by the sources alone. `allowed` is 1 for the classes that each image's label leaves."""
        return softmax(weighted_sum(self.weights, scores) + RULED_OUT * (1 - allowed))

    def hedged(self, belief: Matrix, allowed: Matrix) -> Matrix:
        """The `belief`, with room for what the sources cannot know."""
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
    """Names new images by their features alone. Its sources have learned from all images, and the folds weigh them."""

    classes: Classes
    is_open: NDArray[np.bool_]  # per class, as is the next
    is_blank: NDArray[np.bool_]
    kernel: Kernel
    refiner: Refiner
    scorer: Scorer

    def scores(self, projected: Features, bursts: Indices) -> Scores:
        """Rows with the same number in `bursts` are frames of one burst."""
        assert self.scorer.means and self.scorer.ridge
        points = directions(projected, self.kernel.landmarks.shape[1])
        means, ridge = self.scorer.means.scores(points), self.scorer.ridge.scores(self.kernel.basis(points))
        within = Bursts(bursts).within(np.arange(len(points)))
        return self.combined(self.scorer.of_classes() + with_burst(means, ridge, within, self.is_blank))

    def combined(self, scores: Sequence[Matrix]) -> Scores:
        logits = weighted_sum(self.refiner.weights, scores)
        allowed = np.broadcast_to(self.is_open.astype(np.float32), logits.shape)
        belief = self.refiner.hedged(self.refiner.belief(scores, allowed), allowed)
        return Scores(self.classes.on_leaves(belief), logits.take(self.classes.class_of_leaf, axis=1))

    def refitted(self, projected: Features, belief: sparse.csr_array, weights: Vector) -> Classifier:
        """A classifier whose sources know only these images. Their `belief` has a column per leaf."""
        points = directions(projected, self.kernel.landmarks.shape[1])
        kernel = ridge_kernel(points, weights, np.random.default_rng(0))
        by_class = sparse.csr_array(belief @ indicator(self.classes.class_of_leaf, len(self.classes)))
        scorer = Scorer.fit(points, kernel.basis(points), weights, by_class, self.scorer.adjustment)
        return replace(self, kernel=kernel, scorer=scorer)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(_flattened(self))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Classifier:
        def part(prefix: str, kind: Any, **given: Any) -> Any:
            stored = {field.name: arrays[prefix + field.name] for field in fields(kind) if field.name not in given}
            return kind(**stored, **given)

        means, ridge = part("scorer.means.", ClassMeans), part("scorer.ridge.", KernelRidge)
        return part(
            "",
            cls,
            classes=part("classes.", Classes),
            kernel=part("kernel.", Kernel),
            refiner=part("refiner.", Refiner),
            scorer=part("scorer.", Scorer, means=means, ridge=ridge),
        )


def _flattened(part: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of nested dataclasses, by their dotted names."""
    for field in fields(part):
        if is_dataclass(value := getattr(part, field.name)):
            yield from _flattened(value, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, np.asarray(value, np.float32 if np.isscalar(value) else None)
