"""Expectation maximisation: the models of features and annotators from the posterior, and the posterior from those."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from everylabel.common.progress import progress
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Indices
from everylabel.inference.ballots import Ballots, Tally
from everylabel.inference.class_prior import ClassPrior
from everylabel.inference.crowd import Crowd
from everylabel.inference.posterior import Vector
from everylabel.inference.prototypes import Prototypes
from everylabel.inference.reliability import Reliability, Trial, softmax
from everylabel.inference.tables import Matrix, as_table, dense_rows

LISTED_LEAVES = 16
COUNTED_LEAVES = 4  # of those, for the counts of mistakes
BALANCE = 6.0  # how hard the leaves' totals are pulled to their estimated sizes
SETTLED = 0.98  # an image this sure of its leaf is looked at only in full rounds
TOLERANCE = 2e-3  # of the mean change in the probability of an image's likeliest leaf
RENAMING_COST = 0.5  # nats
MAX_ROUND_CELLS = 2**27  # images × leaves; beyond it, the images take turns
_MAX_RENAMING_PRODUCTS = 2**35
_FULL_ROUND_EVERY = 4
_CHUNK_CELLS, _MIN_CHUNK_ROWS = 2**18, 128


class Estimation:
    """Holds a few leaves per image. All leaves are scored only for a chunk of images at a time."""

    def __init__(self, ballots: Ballots, prior: ClassPrior, points: Features | None, rng: np.random.Generator):
        self.tree, self.ballots, self.prior, self.points = ballots.tree, ballots, prior, points
        self.scatter = None if points is None else points.T @ points
        self.crowd, self.reliability, self.sharpness_bounds = Crowd(ballots, prior), Reliability(), (0.0, np.inf)
        self.prototypes: Prototypes | None = None
        self.is_committed, self.rounds = False, 0
        self.balance = np.zeros(len(self.tree.leaves))
        self.columns = np.empty((ballots.image_count, min(LISTED_LEAVES, len(self.balance))), np.int64)
        self.probabilities = np.empty(self.columns.shape, np.float32)
        self._visited = -rng.random(ballots.image_count)
        sole = (ballots.is_sole & ballots.is_telling).sum() / max(1, ballots.is_telling.sum())
        self._untested = sole**2 * max(0, 1 - ballots.is_telling.sum() / ballots.image_count) * (points is not None)
        self._start(rng)
        self._learn(in_full=True)

    @property
    def sizes(self) -> Vector:
        return self.prior.sizes * self.ballots.image_count / self.prior.sizes.sum()

    def improve(self, rounds: int, checked: Indices, title: str) -> None:
        """Stops early once nothing moves. The labels of the images `checked` show how reliable everything is."""
        change, is_calm = 0.0, False
        for _ in progress(range(rounds), title, leave=False):
            self.rounds += 1
            is_full = is_calm or self.rounds % (_FULL_ROUND_EVERY if self.prototypes else 2) == 0
            if is_full or self.rounds <= 2 or self.rounds % 2 == 0:
                self.weigh(checked)
            if is_full:
                self._rename()
            is_open = (self.probabilities[:, 0] < SETTLED) | (self._visited <= 0) | is_full | (self.rounds == 2)
            rows = np.flatnonzero(is_open)
            rows = np.sort(rows[np.argsort(self._visited[rows])[: MAX_ROUND_CELLS // len(self.balance)]])
            self._visited[rows] = self.rounds
            earlier, change = change, self._revise(rows) / min(len(is_open), MAX_ROUND_CELLS // len(self.balance))
            self._learn(in_full=is_full)
            # Mistakes that are being found start small and grow.
            is_calm = change < (TOLERANCE if self.prototypes else TOLERANCE / 10) and self.rounds > 2
            if is_calm and is_full and change <= 1.1 * earlier + TOLERANCE / 10:
                break

    def commit(self) -> None:
        """From now on, each image counts towards the prototype of its likeliest leaf alone."""
        self.is_committed = True
        self._fit_prototypes()

    def weigh(self, checked: Indices) -> Trial:
        trial, ballots = self.trial(checked)
        self.reliability = self.reliability.refit(trial, self.sharpness_bounds, self.crowd.error_rate, self._untested)
        self.crowd.confusion.mix(self.reliability.shares)
        if self.ballots.annotator_count > 1:
            self.crowd.fit_annotators(ballots, self.reliability.belief(trial))
        return trial

    def trial(self, rows: Indices) -> tuple[Trial, Indices]:
        """Each telling ballot of these images, to be predicted from all else."""
        ballots, owners = self.ballots.of(rows)
        offsets = np.broadcast_to(self._log_prior(), (len(ballots), len(self.balance)))
        if self.ballots.has_repeats:
            evidence = self.crowd.log_likelihood(ballots)
            own = evidence * (self.ballots.power * (self.ballots.weight > 0))[ballots, None]
            offsets = offsets + self.ballots.summed(evidence, ballots, owners, len(rows))[owners] - own
        is_used = self.ballots.is_telling[ballots] & ~self.ballots.is_above_another[ballots]
        ballots, owners = ballots[is_used], owners[is_used]
        scores = self.prototypes.similarities(rows)[owners] if self.prototypes else None
        counts = self.ballots.count[ballots] * (~self.ballots.is_sole[ballots] | (self.ballots.alike[ballots] > 1))
        return Trial(scores, offsets[is_used], self.crowd.by_kind(ballots), counts), ballots

    def feature_logits(self, rows: Indices) -> Matrix:
        """Images × leaves, without their annotations."""
        if not self.prototypes:
            return np.tile(self._log_prior(), (len(rows), 1))
        logits = self.prototypes.similarities(rows)
        logits *= self.reliability.sharpness
        logits += self._log_prior()
        return logits

    def chunks(self, rows: Indices) -> list[Indices]:
        per_image = max(1, len(self.ballots.image) // self.ballots.image_count)
        size = 1 + max(_MIN_CHUNK_ROWS, _CHUNK_CELLS // len(self.balance)) // per_image
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _log_prior(self) -> Matrix:
        return (np.log(self.prior.sizes) + self.balance).astype(np.float32)

    def _start(self, rng: np.random.Generator) -> None:
        """Every label is taken to be right, and an image is shared among those that it has."""
        ballots, joint = self.ballots, self.prior.chances * self.prior.sizes
        joint = as_table((joint * (1 / joint.sum(axis=1)[:, None])).astype(np.float32))
        say = np.where(ballots.is_trusted, 1000, np.where(ballots.is_above_another, 0.01, 1)).astype(np.float32)
        # The jitter decides which leaves are listed under a wide label, and lets twins drift apart.
        chunks = self.chunks(np.arange(ballots.image_count))
        jitter = 1 + rng.random((2 * len(chunks[0]), len(self.balance)), np.float32) * (self.points is not None)
        for rows in progress(chunks, "Reading the labels", leave=False):
            own, owners = ballots.of(rows)
            belief = ballots.summed(dense_rows(joint, ballots.label[own]) * say[own, None], own, owners, len(rows))
            belief[~belief.any(axis=1)] = self.prior.sizes
            belief *= jitter[rng.integers(len(rows)) :][: len(rows)]
            columns, listed = likeliest(belief, self.columns.shape[1])
            self.columns[rows], self.probabilities[rows] = columns, listed / belief.sum(axis=1, keepdims=True)

    def _revise(self, rows: Indices) -> float:
        """The posterior of these images. Returns how far it moved."""
        left, columns = np.delete(self.probabilities, rows, axis=0), np.delete(self.columns, rows, axis=0).ravel()
        left /= left.sum(axis=1, keepdims=True)
        totals, movable = (np.bincount(columns, own.ravel(), len(self.balance)) + 0.0 for own in (left, left - left**2))
        change = 0.0
        for chunk in self.chunks(rows):
            belief = self.feature_logits(chunk)
            belief += self.crowd.evidence(chunk)
            softmax(belief)
            change += np.abs(belief[np.arange(len(chunk)), self.columns[chunk, 0]] - self.probabilities[chunk, 0]).sum()
            self.columns[chunk], self.probabilities[chunk] = likeliest(belief, self.columns.shape[1])
            totals += (total := belief.sum(axis=0))
            movable += total - np.einsum("nk,nk->k", belief, belief)
        if self.prototypes:
            # Keeps a leaf from swallowing its neighbours: half a Newton step to balance = pull × log(size / total).
            pull, totals = BALANCE * self.prior.evenness, totals + 1
            wanted = pull * np.log((self.sizes + 1) / totals)
            self.balance += (wanted - self.balance) / (2 + 2 * pull * movable / totals)
        return change

    def _rename(self) -> None:
        """Gives each cluster of images the name that suits its labels best. Moving images one by one never would."""
        count = len(self.balance)
        if not self.prototypes or len(self.columns) * count**2 > _MAX_RENAMING_PRODUCTS:
            return
        fit, log_sizes = RENAMING_COST * np.eye(count), np.log(self.prior.sizes, dtype=np.float32)
        for rows in self.chunks(np.arange(len(self.columns))):
            fit += softmax(self.feature_logits(rows)).T @ (self.crowd.evidence(rows).clip(min=-30) + log_sizes)
        names = linear_sum_assignment(fit, maximize=True)[1]
        if (names != np.arange(count)).any():
            self.columns, self.balance = names[self.columns], self.balance[np.argsort(names)]
            self._fit_prototypes()

    def _learn(self, *, in_full: bool) -> None:
        """The slow parts, class sizes and look-alikes, are renewed only `in_full`."""
        self._fit_prototypes()
        tally = Tally(self.ballots, self.columns[:, :COUNTED_LEAVES], self.probabilities[:, :COUNTED_LEAVES])
        if in_full:
            self.crowd.renew(tally, self.prototypes.look_alikes() if self.prototypes else None)
        self.crowd.count(tally, self.reliability.shares)

    def _fit_prototypes(self) -> None:
        if self.points is not None and self.scatter is not None:
            kept = slice(1 if self.is_committed else None)
            columns, weights = self.columns[:, kept].copy(), self.probabilities[:, kept]
            weights = weights / weights.sum(axis=1, keepdims=True)
            self.prototypes = Prototypes(self.points, self.scatter, columns, weights, len(self.balance))


def likeliest(belief: Matrix, count: int) -> tuple[Indices, Matrix]:
    """The columns of each row's largest values, best first, and those values."""
    if count == belief.shape[1]:
        columns = np.argsort(-belief, axis=1, kind="stable")
        return columns, np.take_along_axis(belief, columns, axis=1)
    columns = np.argpartition(-belief, count, axis=1)[:, :count]
    order, values = likeliest(np.take_along_axis(belief, columns, axis=1), count)
    return np.take_along_axis(columns, order, axis=1), values
