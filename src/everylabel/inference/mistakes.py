"""How likely a label is for an image of each class, be it right or a mistake (docs/inference.md, equation 7)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Indices
from everylabel.inference import priors
from everylabel.inference.problem import Problem
from everylabel.inference.tables import Matrix, Vector, likeliest


class LabelLikelihoods(NamedTuple):
    """The likelihood of some labels under each way of giving them. The first two are labels × classes."""

    right: Matrix
    look_alike: Matrix
    random: Vector  # the same for all classes
    possible: Matrix  # labels × kinds of mistake: 1 where that kind could give the label

    def of(self, rows: Indices) -> "LabelLikelihoods":
        return LabelLikelihoods._make(own[rows] for own in self)

    def by_kind(self) -> list[Matrix]:
        """The likelihoods under each kind of mistake, in the order of `priors.Rates`."""
        random = np.broadcast_to(self.random[:, None], self.right.shape)
        return [random, self.look_alike, random]

    def mixed(self, rates: ArrayLike) -> Matrix:
        """Equation 7. `rates` has a column per kind of mistake, and a row per label or one for all."""
        random_leaf, look_alike, random_group = (np.asarray(rates, np.float32) * self.possible).T[:, :, None]
        random = random_leaf + random_group
        return (1 - random - look_alike) * self.right + look_alike * self.look_alike + random * self.random[:, None]


class LabelModel(NamedTuple):
    """What one fold has learned about labels."""

    problem: Problem
    stopping: sparse.csr_array  # nodes × classes: R(a | z)
    label_shares: Vector  # per node
    look_alikes: sparse.csr_array | None = None  # named class × true class; None without features

    @property
    def naming_rates(self) -> Vector:
        """Per class, R(z | z)."""
        return (1 - (~self.problem.tree.is_leaf).astype(np.float32) @ self.stopping).clip(1e-6)

    def chances(self, nodes: Indices) -> LabelLikelihoods:
        right, random, is_leaf = (
            self.stopping[nodes].toarray(),
            self.label_shares[nodes],
            self.problem.tree.is_leaf[nodes],
        )
        if self.look_alikes is None:
            look_alike = np.broadcast_to(random[:, None], right.shape)
        else:
            look_alike = self.look_alikes[self.problem.class_of(nodes)].toarray() * self.naming_rates
        possible = np.column_stack([is_leaf, is_leaf, ~is_leaf & (nodes > 0)]).astype(np.float32)
        return LabelLikelihoods(right, look_alike, random, possible)


def look_alikes(sums: Features) -> sparse.csr_array:
    """Named class × true class: a mistake goes to a class whose images lie nearby. `sums` has their sum per class."""
    count, directions = min(priors.LOOK_ALIKES, len(sums) - 1), unit_rows(sums)
    likeness = directions @ directions.T - 2 * ~sums.any(axis=1)  # a class without images resembles none
    np.fill_diagonal(likeness, -np.inf)
    by_rank = 1 / np.arange(1, count + 1, dtype=np.float32) ** 2
    chances, nearest = np.tile(by_rank / by_rank.sum(), len(sums)), likeliest(likeness, count)[0].ravel()
    return sparse.csc_array((chances, nearest, np.arange(len(sums) + 1) * count), shape=likeness.shape).tocsr()
