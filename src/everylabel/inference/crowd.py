"""How likely a label is for each class, by the mistakes that people make (docs/inference.md, equations 7 and 8)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from everylabel.features.projection import Features, unit_rows
from everylabel.hierarchy.graph import Indices
from everylabel.inference import priors
from everylabel.inference.problem import Batch, Problem
from everylabel.inference.tables import TINY, Matrix, Vector, indicator, likeliest, notable, row_products

_LEAST_COUNT = 1e-3
_LOOK_ALIKE = priors.Rates._fields.index("look_alike")


class LabelLikelihoods(NamedTuple):
    """The likelihood of some labels under each way of giving them. The first two are labels × classes."""

    right: Matrix
    look_alike: Matrix
    random: Vector  # the same for all classes
    possible: Matrix  # labels × kinds of mistake: 1 where that kind could give the label

    def of(self, rows: Indices) -> LabelLikelihoods:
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
        right, random = self.stopping[nodes].toarray(), self.label_shares[nodes]
        if self.look_alikes is None:
            look_alike = np.broadcast_to(random[:, None], right.shape)
        else:
            look_alike = self.look_alikes[self.problem.class_of(nodes)].toarray() * self.naming_rates
        is_leaf = self.problem.tree.is_leaf[nodes]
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


class Tally:
    """The expected number of votes per key and true class, as in Dawid and Skene's model."""

    def __init__(self, keys: Indices, counts: sparse.csr_array):
        """`keys` has an entry for every vote, and `counts` (votes × classes) a row for those that are learned from."""
        self.keys, self.counts = np.unique(keys, return_inverse=True)[1], counts
        self.totals = indicator(self.keys[: counts.shape[0]], self.keys.max() + 1).T.tocsr() @ counts

    def of_others(self, batch: Batch) -> Matrix:
        """For each vote of the batch, its key's row without its own burst, by which it would confirm itself."""
        span = batch.problem.votes.span(batch.rows)
        totals = self.totals[self.keys[span]].toarray()
        if batch.is_learned:
            pairs = batch.burst_of[batch.votes.image] * len(self.keys) + self.keys[span]
            pair = np.unique(pairs, return_inverse=True)[1]
            totals -= (indicator(pair, pair.max() + 1).T.tocsr() @ self.counts[span]).toarray()[pair]
        return totals.clip(0)


class Confusions:
    """Per group of votes and true class: how often each label was given, and how often any."""

    def __init__(self, groups: Indices, labels: Indices, counts: sparse.csr_array):
        self.given, self.seen = Tally(groups * (labels.max() + 1) + labels, counts), Tally(groups, counts)

    def of_others(self, batch: Batch) -> tuple[Matrix, Matrix]:
        return self.given.of_others(batch), self.seen.of_others(batch)


def shrunk(given: Matrix, seen: Matrix, expected: Matrix, strength: float) -> Matrix:
    return (given + strength * expected) / (seen + strength)


class Blame(NamedTuple):
    """What some votes add to the counts. Each matrix has a row per vote."""

    mistakes: Matrix  # per kind, the chance that the vote is such a mistake
    exposures: Matrix  # per kind, whether it could be
    look_alikes: sparse.csr_array  # per class, the chance that it is the true one and was taken for a look-alike
    classes: sparse.csr_array  # per class, the chance that it is the true one


@dataclass(frozen=True)
class Crowd:
    problem: Problem
    rates: Vector  # of each kind of mistake
    mistakes: Matrix | float = 0.0  # annotators × kinds, as in `Blame`
    exposures: Matrix | float = 0.0
    look_alikes: Confusions | None = None  # of everybody together
    confusions: Confusions | None = None  # of each annotator
    strength: float = priors.ANNOTATOR_STRENGTHS[-1]  # κ of equation 8

    def with_look_alikes(self, batch: Batch, chances: LabelLikelihoods) -> LabelLikelihoods:
        """The folds take look-alikes from the features alone. The crowd's mistakes show which they really are."""
        if self.look_alikes is None:
            return chances
        given, seen = self.look_alikes.of_others(batch)
        naming_rate = np.average(self.problem.tree.is_leaf[batch.votes.label], weights=batch.votes.weight)
        learned = shrunk(given * float(naming_rate), seen, chances.look_alike, priors.LOOK_ALIKE_STRENGTH)
        return chances._replace(look_alike=learned)

    def vote_rates(self, batch: Batch) -> Matrix:
        """Votes × kinds: the annotator's rates of mistakes, shrunk towards the crowd's."""
        by_annotator = (self.mistakes + priors.SKILL_LABELS * self.rates) / (self.exposures + priors.SKILL_LABELS)
        has_own = np.ndim(self.mistakes) and self.problem.annotator_count > 1
        rates = by_annotator[batch.votes.annotator] if has_own else self.rates
        return np.where(batch.votes.is_trusted[:, None], priors.EXPERT_MISTAKES, rates).astype(np.float32)

    def likelihood(self, batch: Batch, chances: LabelLikelihoods) -> Matrix:
        """Votes × classes: equation 8."""
        expected = chances.mixed(self.vote_rates(batch))
        if self.confusions is None:
            return expected + TINY
        personal = shrunk(*self.confusions.of_others(batch), expected, self.strength)
        # A label above another says nothing about which leaf under it is right.
        return np.where((batch.votes.is_trusted | ~batch.votes.is_finest)[:, None], expected, personal) + TINY

    def blame(self, batch: Batch, chances: LabelLikelihoods, belief: Matrix) -> Blame:
        """The E step. `belief` is images × classes."""
        votes, rates = batch.votes, self.vote_rates(batch) * chances.possible
        weights = (votes.weight * ~votes.is_trusted)[:, None]
        counts = belief[votes.image] * weights
        ratios = counts / (chances.mixed(rates) + TINY)
        mistakes = rates * np.column_stack([row_products(ratios, own) for own in chances.by_kind()])
        look_alikes = notable(ratios * chances.look_alike * rates[:, [_LOOK_ALIKE]], _LEAST_COUNT)
        # Where nobody else has voted, a person's own confusions would absorb the features' errors.
        counts *= (batch.vote_counts > 1)[votes.image, None]
        return Blame(mistakes, weights * chances.possible, look_alikes, notable(counts, _LEAST_COUNT))

    def counted(self, blames: Sequence[Blame]) -> Crowd:
        """The M step, from the blames of all learned batches."""
        votes, (mistakes, exposures, look_alikes, classes) = self.problem.votes, zip(*blames, strict=True)
        counts = sparse.vstack(classes, format="csr")
        by_annotator = indicator(votes.annotator[: counts.shape[0]], self.problem.annotator_count).T
        everybody = np.zeros_like(votes.annotator)
        return replace(
            self,
            mistakes=by_annotator @ np.concatenate(mistakes),
            exposures=by_annotator @ np.concatenate(exposures),
            look_alikes=Confusions(everybody, votes.label, sparse.vstack(look_alikes, format="csr")),
            confusions=Confusions(votes.annotator, votes.label, counts) if counts.nnz else None,
        )
