"""The classes inside the first release's `refine_labels`, as views of today's inference."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.ballots import Ballots
from everylabel.inference.class_prior import ClassPrior
from everylabel.inference.conclusion import conclude
from everylabel.inference.estimation import Estimation
from everylabel.inference.posterior import Posterior, Vector
from everylabel.inference.reliability import Reliability, Trial, softmax
from everylabel.inference.tables import Matrix


class Labelling(NamedTuple):
    fit: sparse.csr_array  # nodes × leaves: P(label | leaf), scaled so that each row's mean is 1
    sizes: Vector
    evenness: float

    @classmethod
    def estimate(cls, tree: Hierarchy, labels: Indices) -> Labelling:
        prior = _prior(tree, labels)
        fit = sparse.diags_array(len(tree.leaves) / prior.chances.sum(axis=1)) @ sparse.csr_array(prior.chances)
        return cls(fit.astype(np.float32), prior.sizes, prior.evenness)


class Trust(NamedTuple):
    sharpness: float = 0.0
    random_rate: float = 0.02

    def refit(self, similarities: Matrix, offsets: Matrix, fit: Matrix, max_sharpness: float) -> Trust:
        if not len(fit):
            return Trust()
        # A label is right or random here, so the other kinds of mistake stand for right ones.
        kinds = np.stack([fit, fit, fit, fit, np.ones_like(fit)])
        trial = Trial(similarities, np.broadcast_to(offsets, fit.shape), kinds, np.ones(len(fit), np.int64))
        found = Reliability(self.sharpness).refit(trial, (0, max_sharpness), 0, 0)
        return Trust(found.sharpness, float(found.shares[-1]))


class Checks(NamedTuple):
    rows: Indices
    labels: Indices
    max_sharpness: float


class Beliefs:
    def __init__(self, tree: Hierarchy, points: Features, labels: Indices, checks: Checks, rng: np.random.Generator):
        self.tree, self.points, self.labels, self.checks = tree, points, labels, checks
        self.labelling, known = Labelling.estimate(tree, labels), labels.copy()
        known[checks.rows] = checks.labels
        ballots = Ballots(tree, Annotations.of(tree, known), np.flatnonzero(known != labels))
        self._estimation = Estimation(ballots, _prior(tree, known), points, rng)
        self._estimation.sharpness_bounds = 0, checks.max_sharpness

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_estimation"), name)

    @property
    def trust(self) -> Trust:
        return Trust(self._estimation.reliability.sharpness, float(self._estimation.reliability.shares[-1]))

    def improve(self, rounds: int, title: str) -> None:
        self._estimation.improve(rounds, self.checks.rows, title)

    def commit(self) -> None:
        self._estimation.commit()

    def log_likelihoods(self) -> Vector:
        belief, rate = softmax(self._estimation.feature_logits(self.checks.rows)), self.trust.random_rate
        return np.log((1 - rate) * (belief * self.labelling.fit[self.checks.labels].toarray()).sum(axis=1) + rate)

    def conclude(self) -> Posterior:
        return conclude(self._estimation, self.labels, self.checks.rows, self._estimation.columns.shape[1])


def _prior(tree: Hierarchy, labels: Indices) -> ClassPrior:
    return ClassPrior(tree, np.bincount(labels, minlength=len(tree)).astype(float))
