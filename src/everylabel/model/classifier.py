"""A scikit-learn estimator that learns leaves from labels of any precision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    check_random_state,
    column_or_1d,
    validate_data,
)

from everylabel.common.messages import InputError, and_more, log
from everylabel.features.projection import DIMENSIONS, Features, Projection
from everylabel.hierarchy.conventions import ADDED_ROOT
from everylabel.hierarchy.graph import Hierarchy, Indices, rules_out_a_leaf
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.methods import create_method
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.heads import Head


class HierarchicalClassifier(ClassifierMixin, BaseEstimator):
    """A linear head on embeddings. A label is the id of any node, or empty for the root; a prediction is a leaf's.

    `penalty` is the head's L2 penalty (by default the method's own), `dimensions` the number of principal components
    that it sees, and `options` the method's own options. Without a `tree`, the classes are flat.

    `classes_` holds all leaves, sorted. Where labels are numbers, it holds numbers: the leaves that some label allows.
    """

    _are_positions = False

    def __init__(
        self,
        tree: Hierarchy | None = None,
        method: str = "refine",
        *,
        penalty: float | None = None,
        dimensions: int = DIMENSIONS,
        options: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ):
        self.tree = tree
        self.method = method
        self.penalty = penalty
        self.dimensions = dimensions
        self.options = options
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Rows of weight 0 are dropped. Other weights count in the head's loss, but not in what `refine` infers."""
        if not isinstance(self.tree, Hierarchy | None):
            raise InputError("`tree` must be a Hierarchy, as `Hierarchy.read` and `Hierarchy.from_edges` give.")
        if self.dimensions < 1 or (self.penalty is not None and not self.penalty > 0):
            raise InputError(f"`dimensions` ({self.dimensions}) and `penalty` ({self.penalty}) must be above 0.")
        features, (distinct, codes) = validate_data(self, X), _distinct_labels(y)
        check_consistent_length(features, codes)
        weights = _weights(sample_weight, len(codes))
        self._are_positions = self.tree is not None and _were_encoded(self.tree, distinct)
        if not (is_used := weights > 0).all():
            features, codes, weights = features[is_used], codes[is_used], weights[is_used]
            used = np.unique(codes[codes >= 0])
            distinct, codes = distinct[used], np.where(codes < 0, -1, np.searchsorted(used, codes))
        tree = self.tree or _flat_tree(distinct)
        nodes = _label_nodes(tree, distinct, are_positions=self._are_positions)

        method, state = create_method(self.method, tree, **(self.options or {})), self.random_state
        seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1))
        projection = Projection.fit(features, self.dimensions)
        head, count = train_frozen(
            method, projection(features), nodes[codes], seed=seed, penalty=self.penalty, weights=weights
        )
        if not count:
            raise InputError(f"{self.method} can use none of these labels. Choose a method that takes coarse ones.")
        self.method_, self.projection_, self.head_ = method, projection, head
        self.classes_, self._order = _classes(tree, distinct, nodes if (codes < 0).any() else nodes[:-1])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        positions = self._best_positions(X)
        return self.classes_[positions]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A column per `classes_`."""
        return softmax(np.concatenate(list(self._log_probabilities(X)), dtype=np.float64), axis=1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of predictions that lie at or under their label: the accuracy, where labels are precise.

        Labels above every leaf, such as the root, are left out, since no prediction could fail them.
        """
        positions, (distinct, codes), tree = self._best_positions(X), _distinct_labels(y), self.method_.tree
        check_consistent_length(positions, codes)
        if self.tree is None:  # a class that training has not seen is a miss, and no typing error
            agrees, can_fail = self.classes_[positions] == distinct[codes], (codes >= 0) & (distinct[codes] != "")
        else:
            labels = _label_nodes(tree, distinct, are_positions=self._are_positions)[codes]
            agrees = tree.covers(labels, tree.leaf_nodes[self._order[positions]])
            can_fail = rules_out_a_leaf(tree, labels)
        weights = _weights(sample_weight, len(codes)) * can_fail
        if not weights.any():
            raise InputError("No label rules out any leaf, so there is nothing to score against.")
        return float(np.average(agrees, weights=weights))

    def _best_positions(self, X: ArrayLike) -> Indices:
        return np.concatenate([chunk.argmax(axis=1) for chunk in self._log_probabilities(X)])

    def _log_probabilities(self, X: ArrayLike) -> Iterator[NDArray[np.float32]]:
        check_is_fitted(self, "head_")
        projection = replace(self.projection_, components=self.projection_.components.astype(np.float64))
        projected, head = projection(validate_data(self, X, reset=False)), _SteadyHead(**vars(self.head_))
        return (chunk.numpy()[:, self._order] for chunk in leaf_log_probabilities(self.method_, head, projected))


class _SteadyHead(Head):
    """In single precision, a row's last digits would depend on how many others are predicted with it."""

    def logits(self, features: Features) -> torch.Tensor:
        return torch.from_numpy(features @ self.weight.astype(np.float64) + self.bias).float()


def _weights(sample_weight: ArrayLike | None, count: int) -> NDArray[np.float64]:
    weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"`sample_weight` must be {count} numbers, one per row, and none below 0.")
    if not weights.any():
        raise InputError("Every `sample_weight` is zero. At least one weight must be above that.")
    return weights


def _distinct_labels(y: ArrayLike | None) -> tuple[NDArray[Any], Indices]:
    """The labels that occur, and which of them each row has: -1 where it has none."""
    if y is None:
        raise InputError("HierarchicalClassifier requires y to be passed, but the target y is None.")
    # Beside text, NumPy would make "nan" of a missing label.
    given: Any = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    codes, distinct = pd.factorize(column_or_1d(given, warn=True))
    if len(codes) and not len(distinct):
        raise InputError("Input y contains NaN or None in every row. Label some images.")
    return (np.array(distinct.tolist()) if distinct.dtype == object else distinct), codes


def _flat_tree(distinct: NDArray[Any]) -> Hierarchy:
    check_classification_targets(distinct)
    if len(names := [text for text in _texts(distinct) if text]) < 2:
        raise InputError(f"There must be at least two classes, but y has {len(names)} class.")
    return Hierarchy.from_edges((name, ADDED_ROOT) for name in names)


def _label_nodes(tree: Hierarchy, distinct: NDArray[Any], *, are_positions: bool = False) -> Indices:
    """A node for each label, and last the root, for the code -1."""
    if are_positions:
        return np.append(tree.leaf_nodes[_sorted_leaves(tree)[distinct.astype(int)]], 0)
    matcher, texts = LabelMatcher(tree), _texts(distinct)
    nodes = matcher.match(texts)
    if unknown := [text for text, node in zip(texts, nodes, strict=True) if node == UNKNOWN]:
        if distinct.dtype.kind == "f":
            check_classification_targets(distinct)
        raise InputError(matcher.explain(unknown[0], "the hierarchy") + and_more(len(unknown), "unknown label"))
    return np.append(nodes, 0)


def _were_encoded(tree: Hierarchy, distinct: NDArray[Any]) -> bool:
    """Whether a tool such as `cross_val_predict` has replaced labels that name each leaf with 0, 1, 2 and so on."""
    if distinct.dtype.kind != "i" or not np.array_equal(np.sort(distinct), np.arange(len(tree.leaves))):
        return False
    if UNKNOWN not in LabelMatcher(tree).match(_texts(distinct)):
        return False
    log.warning("The labels 0 to %d are taken for the sorted leaves. That is wrong if any were coarse.", distinct.max())
    return True


def _classes(tree: Hierarchy, distinct: NDArray[Any], nodes: Indices) -> tuple[NDArray[Any], Indices]:
    """What `classes_` holds, and the position of each in `tree.leaves`."""
    columns = np.unique(tree.leaves_under[nodes].indices)
    if distinct.dtype.kind in "biuf":
        given = dict(zip(tree.leaf_column[nodes].tolist(), distinct.tolist(), strict=False))
        numbers = [given.get(column, _integer(tree.leaves[column])) for column in columns]
        if None not in numbers:
            values = np.array(numbers, np.int64 if distinct.dtype.kind in "iu" else distinct.dtype)
            return np.sort(values), columns[np.argsort(values)]
    order = np.argsort(tree.leaves)
    return np.array(tree.leaves)[order], order


def _sorted_leaves(tree: Hierarchy) -> Indices:
    numbers = list(map(_integer, tree.leaves))
    return np.argsort(tree.leaves if None in numbers else np.array(numbers))


def _integer(name: str) -> int | None:
    return int(name) if name.removeprefix("-").isdecimal() else None


def _texts(distinct: NDArray[Any]) -> list[str]:
    is_whole = distinct.dtype.kind == "f" and np.isfinite(distinct).all() and (distinct % 1 == 0).all()
    return [str(int(label) if is_whole else label).strip() for label in distinct.tolist()]
