"""The inner layer: one fold hides some labels, keeps their images, and teaches itself (docs/inference.md, equation 1).

It may be as overconfident as it likes, since none of its probabilities is reported.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.inference import priors
from everylabel.inference.classifier import Scorer, with_burst
from everylabel.inference.crowd import LabelModel, look_alikes
from everylabel.inference.machine import learn_confusions, machine_scores
from everylabel.inference.problem import Batch, Problem
from everylabel.inference.sources import ClassMeans, KernelRidge
from everylabel.inference.stopping import Stopping
from everylabel.inference.tables import TINY, Matrix, Vector, indicator, notable, scaled_rows, softmax, with_values
from everylabel.inference.votes import discount

Beliefs = dict[Batch, sparse.csr_array]  # images × classes, for each batch that is learned from

_LEAST_BELIEF = 0.01  # smaller probabilities are not kept from round to round
_BALANCING_STEPS, _BALANCING_RATE = 3, 0.7
_LOOK_ALIKES_EVERY = 4  # rounds
_CLOSED = -30  # the logit of a class that only a label can give


@dataclass(frozen=True)
class Fold:
    scorer: Scorer
    labels: LabelModel
    confusions: list[sparse.csr_array]  # per machine
    in_means: Beliefs  # what the class means were fitted to
    in_ridge: Beliefs

    def scores(self, batch: Batch) -> list[Matrix]:
        """Per source, images × classes, with the machines last. No image's own burst has a part in them."""
        scores = self.scorer.of_classes()
        if self.scorer.means and self.scorer.ridge:
            in_means = (batch.within @ self.in_means[batch], batch.centres) if batch.is_learned else None
            in_ridge = (self.in_ridge[batch], batch.leaving_out) if batch.is_learned else None
            means = self.scorer.means.scores(batch.points, in_means)
            ridge = self.scorer.ridge.scores(batch.basis, in_ridge)
            scores += with_burst(means, ridge, batch.within, batch.problem.is_blank)
        return scores + list(map(machine_scores, batch.machine_chances, self.confusions))


class SelfTraining:
    """Expectation maximisation for equation 1."""

    def __init__(self, problem: Problem, is_shown: NDArray[np.bool_], machine_weights: list[float]):
        """`is_shown` says for each image whether its labels may be used."""
        self.problem, self.is_shown, self.machine_weights = problem, is_shown, machine_weights
        self.shown_labels = _shown_labels(problem, is_shown)
        self.stopping = Stopping(problem.tree, problem.under, problem.leaves, self.shown_labels.sum(axis=1))
        self.labels = LabelModel(problem, self.stopping.usual, self.stopping.label_shares)
        self.shares, self.adjustment = self.stopping.shares, np.zeros(len(problem.classes), np.float32)
        self.means: ClassMeans | None = None
        self.is_precise = problem.tree.is_leaf[problem.given] & is_shown
        self.reliance = 1 / (1 + self.shown_labels.sum(axis=1)[problem.leaves] / priors.MACHINE_LABELS)
        """Per class, how far it still relies on machines. Self-training would make their errors its own."""
        self.confusions = self._machine_confusions()

    def _machine_confusions(self) -> list[sparse.csr_array]:
        problem, is_leaf = self.problem, self.problem.tree.is_leaf
        if not problem.machines:
            return []
        is_coarse = ~is_leaf & (np.arange(len(is_leaf)) > 0)
        precise = (scaled_rows(self.shown_labels, is_leaf).T @ problem.under).tocsr()
        coarse = (scaled_rows(self.shown_labels, is_coarse).T @ problem.under).tocsr()
        return [
            learn_confusions([batch.machine_chances[number] for batch in problem.learned_batches], precise, coarse)
            for number in range(len(problem.machines))
        ]

    def run(self, rng: np.random.Generator) -> Fold:
        problem, start = self.problem, Beliefs()
        for batch in problem.learned_batches:
            noise = rng.standard_normal((len(batch), len(problem.classes)), np.float32)
            start[batch] = _kept(self._logits(batch) + priors.STARTING_NOISE * noise)

        seeds = {batch: self._seeds(batch, own) for batch, own in start.items()} if problem.machines else start
        beliefs, members, in_means = start, seeds, seeds
        anchors = np.full(len(problem.given), priors.MACHINE_ANCHOR)
        for number in range(priors.ROUNDS):
            in_means = _anchored(members, seeds, anchors) if problem.machines else members
            self._learn(stacked(beliefs), stacked(in_means), number)
            beliefs, members = {}, {}
            for batch in problem.learned_batches:
                logits = self._logits(batch) + self._feature_logits(batch, in_means[batch])
                beliefs[batch] = members[batch] = _kept(logits)
                if number + 1 >= priors.SOFT_ROUNDS:
                    members[batch] = indicator(logits.argmax(axis=1), len(problem.classes))

        anchors = np.where(self.is_precise, priors.PRECISE_ANCHOR, priors.RIDGE_ANCHOR)
        in_ridge, ridge = _anchored(beliefs, start, anchors), None
        if problem.points is not None:
            ridge = KernelRidge.fit(problem.basis, problem.weights, stacked(in_ridge))
        sizes = problem.weights @ stacked(beliefs) + self.stopping.concentration
        scorer = Scorer(np.log(sizes, dtype=np.float32), self.adjustment, self.means, ridge)
        return Fold(scorer, self.labels, self.confusions, in_means, in_ridge)

    def _seeds(self, batch: Batch, start: sparse.csr_array) -> sparse.csr_array:
        """What the class means start from. A few precise labels outweigh what a machine has put into their class."""
        image, column = start.tocoo().coords
        return with_values(start, start.data * np.where(self.is_precise[batch.rows][image], 1, self.reliance[column]))

    def _logits(self, batch: Batch) -> Matrix:
        """Images × classes: all terms of equation 1 but the features'."""
        chances, votes = self.labels.chances(batch.labels), batch.votes
        by_anyone, by_expert = chances.mixed(priors.ASSUMED_MISTAKES), chances.mixed(priors.EXPERT_MISTAKES)
        log_likelihoods = np.log(np.concatenate([by_anyone, by_expert]) + TINY)
        heeded = discount(batch.vote_counts, priors.VOTE_CORRELATION)[:, 0] * self.is_shown[batch.rows]
        row_of_vote = batch.label_of_vote + len(batch.labels) * votes.is_trusted
        logits = batch.summing @ indicator(row_of_vote, len(log_likelihoods), heeded[votes.image]) @ log_likelihoods

        logits += np.where(self.problem.is_open, np.log(self.shares) + self.adjustment, _CLOSED)
        for weight, *machine in zip(self.machine_weights, batch.machine_chances, self.confusions, strict=True):
            logits += weight * self.reliance.mean() * machine_scores(*machine)
        return logits

    def _feature_logits(self, batch: Batch, members: sparse.csr_array) -> Matrix | float:
        if self.means is None:
            return 0.0
        return priors.SHARPNESS * self.means.scores(batch.points, (batch.within @ members, batch.centres))

    def _learn(self, belief: sparse.csr_array, members: sparse.csr_array, round_number: int) -> None:
        """The M step."""
        problem = self.problem
        stopping = self.stopping.learned(self.shown_labels @ belief)
        # Random labels must be as precise as right ones, or mistakes would explain any label better.
        self.labels = self.labels._replace(stopping=stopping, label_shares=stopping @ self.stopping.shares)
        if problem.points is not None:
            points, members = problem.points[problem.learned], scaled_rows(members, problem.weights)
            self.means = ClassMeans.fit(points, problem.moments, members)
            if round_number % _LOOK_ALIKES_EVERY == 0:
                self.labels = self.labels._replace(look_alikes=look_alikes(members.T @ points))
        if round_number:
            self._balance(belief)
        if any(weight > priors.NOTABLE_WEIGHT for weight in self.machine_weights):
            sizes = self.stopping.shares * (problem.weights @ belief + _LEAST_BELIEF) ** priors.SIZES_FROM_MACHINES
            self.shares = (sizes / sizes.sum()).astype(np.float32)

    def _balance(self, belief: sparse.csr_array) -> None:
        """b of equation 1 pulls each class's total towards its share, as far as the labels show even sizes."""
        evenness = self.stopping.concentration / (self.stopping.concentration + priors.EVEN_CONCENTRATION)
        (image, column), weights, adjustment = belief.tocoo().coords, self.problem.weights, self.adjustment
        kept = weights * np.bincount(image, belief.data, len(weights))
        for _ in range(_BALANCING_STEPS):
            moved = belief.data * np.exp(adjustment - self.adjustment)[column]
            moved *= (kept / (np.bincount(image, moved, len(weights)) + TINY))[image]
            shortfall = np.log((self.shares * moved.sum() + 1) / (np.bincount(column, moved, len(self.shares)) + 1))
            adjustment = adjustment + _BALANCING_RATE * (evenness * shortfall - adjustment) / (1 + evenness)
        self.adjustment = adjustment.astype(np.float32)


def _shown_labels(problem: Problem, is_shown: NDArray[np.bool_]) -> sparse.csr_array:
    """Nodes × learned images. Each burst has one label's weight in all."""
    votes = problem.votes.of_images(problem.learned)
    per_vote = problem.weights * is_shown[problem.learned] / np.bincount(votes.image, votes.count)
    shares = (votes.count * per_vote[votes.image]).astype(np.float32)
    return sparse.csr_array((shares, (votes.label, votes.image)), shape=(len(problem.tree), problem.learned.stop))


def _kept(logits: Matrix) -> sparse.csr_array:
    return notable(softmax(logits), _LEAST_BELIEF)


def _anchored(beliefs: Beliefs, start: Beliefs, shares: Vector) -> Beliefs:
    """Each image moved back, by its share, to what labels and machines said before any feature did."""
    return {
        batch: scaled_rows(own, 1 - shares[batch.rows]) + scaled_rows(start[batch], shares[batch.rows])
        for batch, own in beliefs.items()
    }


def stacked(beliefs: Beliefs) -> sparse.csr_array:
    return sparse.vstack(list(beliefs.values()), format="csr")
