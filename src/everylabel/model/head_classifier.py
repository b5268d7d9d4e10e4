"""A linear head under a method's loss: the classifier of `fit --method`, and of models of formats 1 and 2."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, softmax

from everylabel.common.messages import log
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.bursts import Bursts
from everylabel.inference.classes import interchangeable_leaves
from everylabel.inference.classifier import BURST, Scores
from everylabel.inference.posterior import HeldOut, Posterior
from everylabel.methods import create_method
from everylabel.methods.base import Method
from everylabel.model.validation import cross_validate
from everylabel.survey import Survey
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.heads import Head

_TINY = 1e-30
_KEPT = 1e-3  # of a leaf's own probability where it is shared out, so that the order stays


@dataclass(frozen=True)
class HeadClassifier:
    method: Method
    head: Head
    label_counts: Indices | None = None  # training labels per node; format 1 may lack them
    temperature: float | None = None  # None where no label could be held out
    burst_cohesion: float = 0.0  # at 0 the frames of a burst stand alone, and at 1 they all agree

    def scores(self, projected: Features, bursts: Indices) -> Scores:
        """Rows with the same number in `bursts` are frames of one burst."""
        chunks = leaf_log_probabilities(self.method, self.head, projected)
        probabilities, logits = self.scaled(np.concatenate([chunk.numpy() for chunk in chunks]))
        if self.burst_cohesion:
            pooled = Bursts(bursts).within(np.arange(len(bursts))) @ probabilities
            probabilities = probabilities * ((pooled + _TINY) / (probabilities + _TINY)) ** self.burst_cohesion
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Scores(probabilities, logits)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(vars(self.head))

    def scaled(self, logits: NDArray[np.float32]) -> Scores:
        probabilities = softmax(logits / (self.temperature or 1), axis=1)
        return Scores(probabilities if self._groups is None else shared_out(probabilities, self._groups), logits)

    @cached_property
    def _groups(self) -> Indices | None:
        if self.label_counts is None:
            return None
        return interchangeable_leaves(self.method.tree, np.flatnonzero(self.label_counts))


def fit_head(
    name: str, tree: Hierarchy, survey: Survey, features: Features, posterior: Posterior, groups: Indices, seed: int
) -> tuple[HeadClassifier, HeldOut]:
    """The named method's head, with the temperature that suits held-out `groups`, and their scores at that."""

    def train(is_used: NDArray[np.bool_]) -> HeadClassifier:
        log.info("Training %s on %d images.", name, is_used.sum())
        method, labels = create_method(name, tree), survey.annotations.of_images(is_used)
        head, _ = train_frozen(method, features[is_used], labels, seed=seed)
        return HeadClassifier(method, head, np.bincount(labels.label, minlength=len(tree)))

    held = cross_validate(tree, train, features, posterior, groups, seed)
    temperature = fit_temperature(tree, held.scores.logits, posterior.given[held.rows]) if len(held.rows) else None
    cohesion = next((min(1.0, source.weight) for source in posterior.sources if source.name == BURST), 0.0)
    classifier = replace(train(np.ones(len(features), bool)), temperature=temperature, burst_cohesion=cohesion)
    return classifier, held._replace(scores=classifier.scaled(held.scores.logits))


def fit_temperature(tree: Hierarchy, scores: NDArray[Any], labels: Indices) -> float:
    """The divisor of `scores`, which has a column per leaf, that makes the labels likeliest.

    A label is right if the leaf lies under it, but a share of labels, fitted too, come from a leaf drawn at random.
    Without that share, wrong labels would pass for the model's own errors. Scores are sharpened only as far as precise
    labels confirm the leaves.
    """
    agrees = tree.leaves_under[labels].toarray()
    by_chance = agrees.mean(axis=1)
    # A model is surer of families than it may be of species, so a label counts the less the more leaves it covers.
    weights = agrees.sum(axis=1) ** -2.0
    is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]

    def cost(position: NDArray[np.float64]) -> float:
        log_temperature, wrong = position[0], expit(position[1])
        probabilities = softmax(scores.astype(np.float64) / np.exp(log_temperature), axis=1)
        explained = (1 - wrong) * probabilities.sum(axis=1, where=agrees) + wrong * by_chance
        # One imagined error keeps a handful of labels that are all met from proving certainty.
        imagined = np.log(probabilities.sum(axis=1, where=~is_best) + _TINY).mean()
        prior = np.log(wrong) + 9 * np.log1p(-wrong) - log_temperature**2 / 2  # about 10% wrong, and no scaling
        return -(weights @ np.log(explained + _TINY) + imagined + prior)

    best = minimize(cost, [0.0, -3.0], method="L-BFGS-B", bounds=[(-3, 3), (-12, 1)], options={"ftol": 1e-6})
    log_temperature = best.x[0]
    if log_temperature < 0:
        log_temperature *= _share_confirmed(tree, scores, labels, agrees)
    return float(np.exp(log_temperature))


def _share_confirmed(tree: Hierarchy, scores: NDArray[Any], labels: Indices, agrees: NDArray[np.bool_]) -> float:
    """The share of images whose likeliest leaf under their label is one that some precise label names.

    A model that swaps two sister species meets every coarse label, so those alone never justify more confidence.
    """
    likeliest = tree.leaf_nodes[np.where(agrees, scores, -np.inf).argmax(axis=1)]
    return float(np.isin(likeliest, labels).mean())


def shared_out(probabilities: NDArray[np.float32], groups: Indices) -> NDArray[np.float32]:
    """Evens out each group of leaves. However sure a head is, nothing has told it which of them is which."""
    sizes = np.bincount(groups)
    if sizes.max() == 1:
        return probabilities
    members = sparse.csr_array((1 / sizes[groups], (groups, np.arange(len(groups)))), dtype=np.float32)
    means = (members @ probabilities.T)[groups].T
    return np.ascontiguousarray(means + _KEPT * (probabilities - means))
