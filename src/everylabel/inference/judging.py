"""The outer layer's first step: each label is judged by the fold that never saw it (equations 9 and 10)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Indices
from everylabel.inference import priors
from everylabel.inference.classifier import MEANS, SOURCES
from everylabel.inference.crowd import Blame, Crowd, LabelLikelihoods, shrunk
from everylabel.inference.likelihood import LEAST_RATE, HiddenLabels, weighted_sum
from everylabel.inference.priors import Normal
from everylabel.inference.problem import Batch, Problem
from everylabel.inference.self_training import Fold
from everylabel.inference.tables import RULED_OUT, TINY, Matrix, Vector, row_products, softmax
from everylabel.inference.votes import discount

PASSES, PASSES_WITHOUT_FEATURES = 3, 12  # of EM over the votes
_CHECKED_LABELS, _CHECKED_CELLS = (500, 2000), 2**21  # enough to fit a few weights
_CACHED_BATCHES = 8
_UNCLEAR_SHARE = 0.1  # of the images
_RATE_PRIORS = [Normal(0, deviation) for deviation in priors.MISTAKES_DEVIATION]


class Hidden(NamedTuple):
    """A batch, with each image as its own fold sees it."""

    scores: Matrix  # sources × images × classes
    chances: LabelLikelihoods  # per vote


def hidden_view(folds: Sequence[Fold], batch: Batch, by_fold: Sequence[Sequence[Matrix]]) -> Hidden:
    """`by_fold` has each fold's scores of the batch."""
    shape = len(batch), len(batch.problem.classes)
    scores = np.empty((len(by_fold[0]), *shape), np.float32)
    for number, sources in enumerate(by_fold):
        is_own = batch.fold_of == number
        for target, source in zip(scores, sources, strict=True):
            target[is_own] = np.broadcast_to(source, shape)[is_own]
    parts = zip(*(fold.labels.chances(batch.labels) for fold in folds), strict=True)
    own = batch.fold_of[batch.votes.image], batch.label_of_vote
    return Hidden(scores, LabelLikelihoods._make(np.stack(part)[own] for part in parts))


def checked_count(problem: Problem) -> int:
    """How many labels a set of weights is fitted to."""
    least, most = _CHECKED_LABELS
    return int(np.clip(_CHECKED_CELLS // len(problem.classes), least, most * (4 if problem.points is None else 1)))


def first_checked(problem: Problem, is_wanted: Callable[[Batch], NDArray[np.bool_]]) -> Iterator[tuple[Batch, Indices]]:
    """The first `checked_count` wanted rows, batch by batch. The first batch comes even if it has none."""
    left = checked_count(problem)
    for number, batch in enumerate(problem.learned_batches):
        if len(rows := np.flatnonzero(is_wanted(batch))[:left]) or number == 0:
            yield batch, rows
        left -= len(rows)


class Judge:
    """The weights of the sources, and the crowd's mistakes, under which the hidden labels are likeliest."""

    def __init__(self, problem: Problem, folds: Sequence[Fold], weight_priors: Sequence[Normal]):
        self.problem, self.weight_priors = problem, weight_priors
        self.hidden = lru_cache(_CACHED_BATCHES)(
            lambda batch: hidden_view(folds, batch, [fold.scores(batch) for fold in folds])
        )
        self.crowd = Crowd(problem, np.array(priors.ASSUMED_MISTAKES))
        self.correlation = priors.LEARNING_CORRELATION
        self._vague_share = float(np.mean(~problem.tree.is_leaf[problem.given]))

        self._fit_weights(None)
        for _ in range(1, PASSES_WITHOUT_FEATURES if problem.points is None else PASSES):
            self.crowd = self.crowd.counted([self._blame(batch) for batch in problem.learned_batches])
            if self.crowd.confusions:
                fits = self._vote_fits(priors.ANNOTATOR_STRENGTHS, [self.correlation])
                self.crowd = replace(self.crowd, strength=priors.ANNOTATOR_STRENGTHS[fits.argmax()])
            self._fit_weights(np.append(self.weights, self.crowd.rates))
        if self.crowd.confusions:
            choices = np.array(priors.CORRELATIONS)
            fits = self._vote_fits([self.crowd.strength], priors.CORRELATIONS)
            chances = softmax((fits - np.log(choices / priors.VOTE_CORRELATION) ** 2 / 2)[None])[0]
            self.correlation = priors.UNSEEN_CORRELATION * float(chances @ choices)

    def judged(self, batch: Batch, hidden: Hidden) -> Matrix:
        """Images × classes: equation 10.

        With one vote an image, the features' own failures look like wrong labels, so both readings get a share.
        """
        belief = self._belief(batch, hidden, self.crowd)
        if self.problem.points is None:
            return belief
        if not self.crowd.confusions:
            failures = self.doubt * (self.doubt + priors.SELF_TAUGHT_DOUBT * self._vague_share)
            rates = (self.crowd.rates - np.multiply(priors.FEATURE_FAILURES, failures)).clip(LEAST_RATE)
            lenient = replace(self.crowd, rates=rates, mistakes=self.crowd.mistakes * rates / self.crowd.rates)
            if_features_fail = self._belief(batch, hidden, lenient)
            belief = priors.BLAME_ON_LABELS * belief + (1 - priors.BLAME_ON_LABELS) * if_features_fail
        return with_rarities(batch, belief, hidden.scores)

    def log_likelihood(self, without: int | None = None) -> float | None:
        """The mean log likelihood of the hidden labels. With a source left out, the others are weighed anew."""
        labels, weights, rates = self.labels, self.weights, self.crowd.rates
        if not labels.counts.sum():
            return None
        if without is not None:
            kept = [source for source in range(len(weights)) if source != without]
            labels = labels._replace(scores=labels.scores[kept])
            weight_priors = [self.weight_priors[source] for source in kept]
            weights, rates = labels.fit(weight_priors, _RATE_PRIORS, np.append(weights[kept], rates))
        return labels.log_likelihood(weights, rates)[0] / float(labels.counts.sum())

    def _fit_weights(self, start: Vector | None) -> None:
        self.labels = HiddenLabels.joined([self._hidden_labels(*own) for own in self._checked()])
        self.weights, rates = self.labels.fit(self.weight_priors, _RATE_PRIORS, start)
        if self.problem.points is not None and not self.crowd.confusions:
            factor = sharpening(self.labels, self.labels.scores[SOURCES.index(MEANS)], self.weights)
            if factor > 1:
                self.weights *= factor
                fixed = self.labels.offset + np.tensordot(self.weights, self.labels.scores, 1)
                _, rates = self.labels._replace(scores=self.labels.scores[:0], offset=fixed).fit([], _RATE_PRIORS)
        self.crowd = replace(self.crowd, rates=rates)
        self.doubt = float(1 - self.labels.belief(self.weights).max(axis=1).sum() / max(1, len(self.labels.counts)))

    def _belief(self, batch: Batch, hidden: Hidden, crowd: Crowd) -> Matrix:
        chances, heeded = crowd.with_look_alikes(batch, hidden.chances), discount(batch.vote_counts, self.correlation)
        logits = weighted_sum(self.weights, with_nameless_clusters(batch, hidden.scores))
        if self.problem.points is None:  # the class sizes were then learned from the votes, and share their errors
            logits *= heeded
        logits += heeded * (batch.summing @ np.log(crowd.likelihood(batch, chances)))
        # An expert's label rules out all that is not under it. A closed class needs a label that names it.
        is_under, votes = chances.right > 0, batch.votes
        if votes.is_trusted.any():
            logits += RULED_OUT * (batch.summing @ (~is_under & votes.is_trusted[:, None]))
        if not self.problem.is_open.all():
            logits += RULED_OUT * (~self.problem.is_open & (self.problem.leaves != batch.given[:, None]))
        return softmax(logits)

    def _blame(self, batch: Batch) -> Blame:
        hidden = self.hidden(batch)
        chances = self.crowd.with_look_alikes(batch, hidden.chances)
        return self.crowd.blame(batch, chances, self._belief(batch, hidden, self.crowd))

    def _checked(self) -> Iterator[tuple[Batch, Indices]]:
        """The first batches, each with the votes to predict."""

        def is_predictable(batch: Batch) -> NDArray[np.bool_]:
            votes = batch.votes
            is_hidden_name = self.problem.is_hidden_name(votes.label, batch.fold_of[votes.image])
            return (votes.label > 0) & votes.is_finest & ~is_hidden_name

        return first_checked(self.problem, is_predictable)

    def _hidden_labels(self, batch: Batch, rows: Indices) -> HiddenLabels:
        hidden, votes = self.hidden(batch), batch.votes
        chances = self.crowd.with_look_alikes(batch, hidden.chances)
        others = _other_votes(batch, self.crowd.likelihood(batch, chances), rows, self.correlation)
        # An expert's label shows what the sources are worth, and nothing of the crowd.
        chances, is_trusted = chances.of(rows), votes.is_trusted[rows, None]
        if_right = chances.mixed(is_trusted * np.array(priors.EXPERT_SURPRISES))
        mistakes = (np.stack(chances.by_kind()) - chances.right) * (chances.possible * ~is_trusted).T[:, :, None]
        return HiddenLabels(hidden.scores[:, votes.image[rows]], others, if_right, mistakes, votes.weight[rows])

    def _vote_fits(self, strengths: Sequence[float], correlations: Sequence[float]) -> Vector:
        """For each pair of κ and ρ, the log likelihood with which the other votes on an image predict each one."""
        assert self.crowd.confusions
        fits = np.zeros(len(strengths) * len(correlations))
        for batch, rows in self._checked():
            hidden, counts = self.hidden(batch), self.crowd.confusions.of_others(batch)
            expected = self.crowd.with_look_alikes(batch, hidden.chances).mixed(self.crowd.vote_rates(batch))
            logits = weighted_sum(self.weights, hidden.scores)[batch.votes.image[rows]]
            for pair, (strength, correlation) in enumerate(product(strengths, correlations)):
                likelihood = shrunk(*counts, expected, strength) + TINY
                belief = softmax(logits + _other_votes(batch, likelihood, rows, correlation))
                fits[pair] += batch.votes.weight[rows] @ np.log(row_products(belief, likelihood[rows]) + TINY)
        return fits


def _other_votes(batch: Batch, likelihood: Matrix, rows: Indices, correlation: float) -> Matrix:
    """For the votes `rows`, the discounted log likelihood of the others on their image."""
    each, image = np.log(likelihood), batch.votes.image[rows]
    return discount(batch.vote_counts[image] - 1, correlation) * ((batch.summing @ each)[image] - each[rows])


def with_nameless_clusters(batch: Batch, scores: Matrix) -> Matrix:
    """A fold knows nothing of a class whose labels it has all hidden (docs/inference.md, "A lone label").

    So the class takes that of the fold's nameless clusters which fits the image best.
    `scores` is sources × images × classes.
    """
    problem = batch.problem
    if not len(rows := np.flatnonzero(problem.is_hidden_name(batch.given, batch.fold_of))):
        return scores
    named, groups = problem.class_of(batch.given[rows]), problem.groups_in_folds[batch.fold_of[rows]]
    is_alike = groups == groups[np.arange(len(rows)), named, None]
    best, swapped = np.where(is_alike, scores[SOURCES.index(MEANS), rows], -np.inf).argmax(axis=1), scores.copy()
    swapped[:, rows, named], swapped[:, rows, best] = scores[:, rows, best], scores[:, rows, named]
    return swapped


def with_rarities(batch: Batch, belief: Matrix, scores: Matrix) -> Matrix:
    """A class that a fold knows nothing of may have one image. Its label stands as far as that resembles nothing."""
    problem = batch.problem
    rows = np.flatnonzero(problem.is_hidden_name(batch.given, batch.fold_of))
    likeness = scores[SOURCES.index(MEANS)].max(axis=1)
    # Among all images, that of a wrong label has any rank. That of a true rarity has a low one, by Beta(a, 1).
    ranks = (np.searchsorted(np.sort(likeness), likeness[rows]) + 0.5) / len(likeness)
    odds = priors.RARITY_RANK * ranks ** (priors.RARITY_RANK - 1)
    belief[rows] /= 1 + odds[:, None]
    belief[rows, problem.class_of(batch.given[rows])] += odds / (1 + odds)
    return belief


def sharpening(labels: HiddenLabels, likeness: Matrix, weights: Vector) -> float:
    """The factor, from 1 up, by which the `weights` fall short of what the clusters show.

    The labels alone often cannot tell blunt features with right labels from sharp features with wrong ones. Clusters
    that lie far apart can (docs/inference.md, "Judging a label").

    `likeness` is the class means' scores. Between two Gaussian clusters, the true log odds have a mean of 2 m² / s²,
    where m and s are the mean and the deviation of any score's lead.
    """
    best, counts, class_count = likeness.argmax(axis=1), labels.counts, likeness.shape[1]
    sizes = np.bincount(best, counts, class_count) + 1e-9
    if not len(best):
        return 1.0
    leads = _leads(likeness)
    means = np.bincount(best, counts * leads, class_count) / sizes
    variances = np.bincount(best, counts * (leads - means[best]) ** 2, class_count) / sizes
    by_cluster = np.where(sizes >= priors.CLUSTER_BURSTS, means**2 / (variances + 1e-9), 0)
    # Nearly all clusters must be clear. One that is, such as blank frames, says nothing about the others.
    steadiness = np.quantile(by_cluster[best], _UNCLEAR_SHARE)
    agreement, (least, most) = _agreement(labels, best), priors.DISPUTED_AGREEMENT
    if agreement < least or (agreement > most and steadiness < priors.STEADINESS_OF_A_GAP):
        return 1.0
    expected = min(2 * (steadiness - priors.STEADINESS_OF_OVERLAP), priors.DECISIVE_LEAD)
    fitted = _leads(np.tensordot(weights, labels.scores, 1)).mean()
    return max(1.0, float(expected / (fitted + 1e-3)))


def _leads(scores: Matrix) -> Vector:
    """The lead of each row's best class over its second."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return first - second


def _agreement(labels: HiddenLabels, best: Vector) -> float:
    """Cohen's kappa between the labels and the clusters. Clusters of cameras, say, are clear and mean nothing."""
    allows = labels.if_right > labels.if_right.min(axis=1, keepdims=True)
    by_chance = allows.mean(axis=0)[best].mean()
    return float((allows[np.arange(len(best)), best].mean() - by_chance) / (1 - by_chance + 1e-9))
