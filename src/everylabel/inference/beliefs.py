"""Expectation maximisation: the leaves' prototypes from the soft labels, and soft labels from the prototypes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from everylabel.common.progress import progress
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.labelling import Labelling, Vector, twin_groups
from everylabel.inference.posterior import Posterior
from everylabel.inference.prototypes import Matrix, Prototypes
from everylabel.inference.reliability import Trust, softmax

LISTED_LEAVES = 16
BALANCE = 6.0  # how hard the leaves' totals are pulled to their estimated sizes
SETTLED = 0.98  # an image this sure of its leaf is looked at only in full rounds
_FULL_ROUND_EVERY = 5
_CHUNK_CELLS, _MIN_CHUNK_ROWS = 2**18, 128


class Checks(NamedTuple):
    """The images and labels against which `Trust` is fitted."""

    rows: Indices
    labels: Indices
    max_sharpness: float


class Beliefs:
    """Holds a few leaves per image. All leaves are scored only for a chunk of images at a time."""

    def __init__(self, tree: Hierarchy, points: Features, labels: Indices, checks: Checks, rng: np.random.Generator):
        self.tree, self.points, self.labels, self.checks = tree, points, labels, checks
        self.scatter = points.T @ points
        self.labelling = Labelling.estimate(tree, labels)
        self.trust, self.is_committed = Trust(), False
        self.balance = np.zeros(len(tree.leaves))
        self.columns = np.empty((len(labels), min(LISTED_LEAVES, len(tree.leaves))), np.int64)
        self.probabilities = np.empty(self.columns.shape, np.float32)
        for rows in self._chunks(np.arange(len(labels))):
            # The jitter decides which leaves are listed under a wide label, and lets twins drift apart.
            belief = self._fit(labels[rows]) * self.labelling.sizes.astype(np.float32)
            belief *= 1 + rng.random(belief.shape, np.float32)
            self._list(rows, belief / belief.sum(axis=1, keepdims=True))
        self._refit_model()

    def improve(self, rounds: int, title: str) -> None:
        for number in progress(range(rounds), title, leave=False):
            is_open = (self.probabilities.max(axis=1) < SETTLED) | (number % _FULL_ROUND_EVERY == 1)
            totals, movable = np.zeros((2, len(self.balance)))
            totals += np.bincount(self.columns[~is_open].ravel(), self.probabilities[~is_open].ravel(), len(totals))
            for rows in self._chunks(np.flatnonzero(is_open)):
                belief = self._with_label(self._from_features(rows), self._fit(self.labels[rows]))
                self._list(rows, belief)
                totals += (total := belief.sum(axis=0))
                movable += total - np.einsum("nk,nk->k", belief, belief)
            self._rebalance(totals, movable)
            self._refit_model()

    def commit(self) -> None:
        """From now on, each image counts towards the prototype of its likeliest leaf alone."""
        self.is_committed = True
        self._refit_model()

    def log_likelihoods(self) -> Vector:
        """Of each checked label, by the features alone."""
        rows, labels, _ = self.checks
        agreement, rate = (self._from_features(rows) * self._fit(labels)).sum(axis=1), self.trust.random_rate
        return np.log((1 - rate) * agreement + rate, dtype=np.float64)

    def conclude(self) -> Posterior:
        groups, sizes = twin_groups(self.tree, self.labels), self.labelling.sizes
        members = sparse.csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))
        share_of_group = (sizes / np.bincount(groups, sizes)[groups]).astype(np.float32)
        wrong, doubt = np.empty((2, len(self.labels)), np.float32)
        for rows in progress(self._chunks(np.arange(len(self.labels))), "Checking the labels", leave=False):
            belief, fit = self._from_features(rows), self._fit(self.labels[rows])
            doubt[rows] = 1 - belief.max(axis=1)
            # Features may split twins into clusters, but which cluster bears which name is anyone's guess.
            if members.shape[1] < len(groups):
                belief = (belief @ members).take(groups, axis=1) * share_of_group
            self._list(rows, belief := self._with_label(belief, fit))
            wrong[rows] = np.minimum(1, np.einsum("nk,nk->n", belief, fit == 0))
        order = np.argsort(-self.probabilities, axis=1, kind="stable")
        columns = np.take_along_axis(self.columns, order, axis=1)
        probabilities = np.take_along_axis(self.probabilities, order, axis=1)
        return Posterior(columns, probabilities, wrong, float(wrong.mean()), sizes, float(doubt.mean()))

    def _refit_model(self) -> None:
        weights = self.probabilities / self.probabilities.sum(axis=1, keepdims=True)
        if self.is_committed:
            weights = np.eye(weights.shape[1], dtype=np.float32)[weights.argmax(axis=1)]
        self.prototypes = Prototypes(self.points, self.scatter, self.columns.copy(), weights, len(self.balance))
        rows, labels, limit = self.checks
        self.trust = self.trust.refit(self.prototypes.similarities(rows), self._offsets(), self._fit(labels), limit)

    def _from_features(self, rows: Indices) -> Matrix:
        logits = self.prototypes.similarities(rows)
        logits *= self.trust.sharpness
        logits += self._offsets()
        return softmax(logits)

    def _with_label(self, belief: Matrix, fit: Matrix) -> Matrix:
        """Bayes' rule, in place."""
        rate = self.trust.random_rate
        belief *= fit + rate / (1 - rate)
        belief /= belief.sum(axis=1, keepdims=True)
        return belief

    def _rebalance(self, totals: Vector, movable: Vector) -> None:
        """Keeps a leaf from swallowing its neighbours: half a Newton step to balance = pull × log(size / total)."""
        pull, totals = BALANCE * self.labelling.evenness, totals + 1
        wanted = pull * np.log((self.labelling.sizes + 1) / totals)
        self.balance += (wanted - self.balance) / (2 + 2 * pull * movable / totals)

    def _list(self, rows: Indices, belief: Matrix) -> None:
        count = self.columns.shape[1]
        self.columns[rows] = columns = np.argpartition(belief, -count, axis=1)[:, -count:]
        self.probabilities[rows] = np.take_along_axis(belief, columns, axis=1)

    def _offsets(self) -> Matrix:
        return (np.log(self.labelling.sizes) + self.balance).astype(np.float32)

    def _fit(self, labels: Indices) -> Matrix:
        return self.labelling.fit[labels].toarray()

    def _chunks(self, rows: Indices) -> list[Indices]:
        size = max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // len(self.balance))
        return [rows[start : start + size] for start in range(0, len(rows), size)]
