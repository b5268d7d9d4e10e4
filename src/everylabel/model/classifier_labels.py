"""Between the labels that scikit-learn passes around and the nodes of a hierarchy."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from everylabel.common.messages import InputError, and_more, log
from everylabel.hierarchy.conventions import ADDED_ROOT
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher


def distinct_labels(y: ArrayLike | None) -> tuple[NDArray[Any], Indices]:
    """The labels that occur, and which of them each row has: -1 where it has none."""
    if y is None:
        raise InputError("HierarchicalClassifier requires y to be passed, but the target y is None.")
    # Beside text, NumPy would make "nan" of a missing label.
    given: Any = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    codes, distinct = pd.factorize(column_or_1d(given, warn=True))
    if len(codes) and not len(distinct):
        raise InputError("Input y contains NaN or None in every row. Label some images.")
    return (np.array(distinct.tolist()) if distinct.dtype == object else distinct), codes


def flat_tree(distinct: NDArray[Any]) -> Hierarchy:
    check_classification_targets(distinct)
    if len(names := [text for text in _texts(distinct) if text]) < 2:
        raise InputError(f"There must be at least two classes, but y has {len(names)} class.")
    return Hierarchy.from_edges((name, ADDED_ROOT) for name in names)


def label_nodes(tree: Hierarchy, distinct: NDArray[Any], *, are_positions: bool = False) -> Indices:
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


def were_encoded(tree: Hierarchy, distinct: NDArray[Any]) -> bool:
    """Whether a tool such as `cross_val_predict` has replaced labels that name each leaf with 0, 1, 2 and so on."""
    if distinct.dtype.kind != "i" or not np.array_equal(np.sort(distinct), np.arange(len(tree.leaves))):
        return False
    if UNKNOWN not in LabelMatcher(tree).match(_texts(distinct)):
        return False
    log.warning("The labels 0 to %d are taken for the sorted leaves. That is wrong if any were coarse.", distinct.max())
    return True


def classes(tree: Hierarchy, distinct: NDArray[Any], nodes: Indices) -> tuple[NDArray[Any], Indices]:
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
