"""A linear head under a method's loss: the classifier of `fit --method`, and of models of formats 1 and 2."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from everylabel.annotations.table import Annotations
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.bursts import Bursts
from everylabel.inference.classes import interchangeable_leaves
from everylabel.inference.classifier import Scores
from everylabel.inference.posterior import HeldOut
from everylabel.methods import create_method
from everylabel.methods.base import Method
from everylabel.model.temperature import fit_temperature, shared_out
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.heads import Head

_TINY = 1e-30


@dataclass(frozen=True)
class HeadClassifier:
    method: Method
    head: Head
    label_counts: Indices | None = None  # training labels per node; format 1 may lack them
    temperature: float | None = None  # None where no label could be held out
    burst_cohesion: float = 0.0  # at 0 the frames of a burst stand alone, and at 1 they all agree

    @classmethod
    def train(cls, name: str, tree: Hierarchy, features: Features, labels: Annotations, seed: int) -> "HeadClassifier":
        method = create_method(name, tree)
        head, _ = train_frozen(method, features, labels, seed=seed)
        return cls(method, head, np.bincount(labels.label, minlength=len(tree)))

    def calibrated(self, held: HeldOut, labels: Indices) -> tuple["HeadClassifier", HeldOut]:
        """With the temperature that suits the held-out `labels`, and their scores at that temperature."""
        if not len(held.rows):
            return self, held
        scaled = replace(self, temperature=fit_temperature(self.method.tree, held.scores.logits, labels[held.rows]))
        return scaled, held._replace(scores=scaled._scaled(held.scores.logits))

    def scores(self, projected: Features, bursts: Indices) -> Scores:
        """Rows with the same number in `bursts` are frames of one burst."""
        chunks = leaf_log_probabilities(self.method, self.head, projected)
        probabilities, logits = self._scaled(np.concatenate([chunk.numpy() for chunk in chunks]))
        if self.burst_cohesion:
            pooled = Bursts(bursts).within(np.arange(len(bursts))) @ probabilities
            probabilities = probabilities * ((pooled + _TINY) / (probabilities + _TINY)) ** self.burst_cohesion
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return Scores(probabilities, logits)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(vars(self.head))

    def _scaled(self, logits: NDArray[np.float32]) -> Scores:
        probabilities = softmax(logits / (self.temperature or 1), axis=1)
        return Scores(probabilities if self._groups is None else shared_out(probabilities, self._groups), logits)

    @cached_property
    def _groups(self) -> Indices | None:
        if self.label_counts is None:
            return None
        return interchangeable_leaves(self.method.tree, np.flatnonzero(self.label_counts))
