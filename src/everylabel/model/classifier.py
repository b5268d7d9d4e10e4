"""A scikit-learn estimator that learns leaves from labels of any precision."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data
from torch import Tensor

from everylabel.common.errors import InputError, and_more
from everylabel.features.projection import DIMENSIONS, Projection
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher, rules_out_a_leaf
from everylabel.methods import create_method
from everylabel.training.frozen import leaf_log_probabilities, train_frozen


class HierarchicalClassifier(ClassifierMixin, BaseEstimator):
    """A linear head on embeddings. A label is the id of any node, or empty for the root; a prediction is a leaf's.

    `penalty` is the head's L2 penalty (by default the method's own), `dimensions` the number of principal components
    that it sees, and `options` the method's own options. `classes_` holds all leaves, sorted as scikit-learn expects.
    """

    def __init__(
        self,
        tree: Hierarchy,
        method: str = "refine",
        *,
        penalty: float | None = None,
        dimensions: int = DIMENSIONS,
        options: dict[str, Any] | None = None,
        random_state: int = 0,
    ):
        self.tree = tree
        self.method = method
        self.penalty = penalty
        self.dimensions = dimensions
        self.options = options
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not isinstance(self.tree, Hierarchy):
            raise InputError("`tree` must be a Hierarchy, as `Hierarchy.read` and `Hierarchy.from_edges` give.")
        if self.dimensions < 1 or (self.penalty is not None and not self.penalty > 0):
            raise InputError(f"`dimensions` ({self.dimensions}) and `penalty` ({self.penalty}) must be above 0.")
        method = create_method(self.method, self.tree, **(self.options or {}))
        features, labels = validate_data(self, X), self._nodes(y)
        check_consistent_length(features, labels)
        projection = Projection.fit(features, self.dimensions)
        head, used = train_frozen(method, projection(features), labels, seed=self.random_state, penalty=self.penalty)
        if not used:
            raise InputError(f"{self.method} can use none of these labels. Choose a method that takes coarse ones.")
        self.method_, self.projection_, self.head_ = method, projection, head
        self._order = np.argsort(self.tree.leaves)
        self.classes_ = np.array(self.tree.leaves)[self._order]
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.str_]:
        columns = self._best_columns(X)
        return np.array(self.method_.tree.leaves)[columns]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A column per `classes_`."""
        scores = np.concatenate([chunk.numpy() for chunk in self._log_probabilities(X)], dtype=np.float64)
        return softmax(scores[:, self._order], axis=1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of predictions that lie at or under their label: the accuracy, where labels are precise.

        Labels above every leaf, such as the root, are left out, since no prediction could fail them.
        """
        columns, labels = self._best_columns(X), self._nodes(y)
        check_consistent_length(columns, labels, sample_weight)
        can_fail = rules_out_a_leaf(self.tree, labels)
        if not can_fail.any():
            raise InputError("No label rules out any leaf, so there is nothing to score against.")
        agrees = self.tree.covers(labels, self.tree.leaf_nodes[columns])
        weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(agrees[can_fail], weights=weights[can_fail]))

    def _nodes(self, y: ArrayLike) -> Indices:
        labels = column_or_1d(np.asarray(y, dtype=object), warn=True)
        texts, matcher = (
            [str(label).strip() for label in np.where(pd.isna(labels), "", labels)],
            LabelMatcher(self.tree),
        )
        nodes = matcher.match(texts)
        if unknown := list(dict.fromkeys(texts[row] for row in np.flatnonzero(nodes == UNKNOWN))):
            raise InputError(matcher.explain(unknown[0], "the hierarchy") + and_more(len(unknown), "unknown label"))
        return nodes

    def _best_columns(self, X: ArrayLike) -> Indices:
        return np.concatenate([chunk.argmax(dim=1).numpy() for chunk in self._log_probabilities(X)])

    def _log_probabilities(self, X: ArrayLike) -> Iterator[Tensor]:
        check_is_fitted(self, "head_")
        return leaf_log_probabilities(self.method_, self.head_, self.projection_(validate_data(self, X, reset=False)))
