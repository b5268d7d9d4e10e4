"""refined.csv: what the features say about each given label."""

import numpy as np
import pandas as pd
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.inference import Refinement

_CHUNK = 16384  # rows


def refined_table(
    tree: Hierarchy, typed: pd.DataFrame, labels: Indices, refinement: Refinement, confidence: float
) -> pd.DataFrame:
    """A row per training image. `typed` has its name and label as the user wrote them."""
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(labels), _CHUNK)]
    parts = [most_precise(tree, _masses(tree, labels, refinement, rows), confidence) for rows in chunks]
    nodes, reached = map(np.concatenate, zip(*parts, strict=True))
    best = refinement.probabilities.argmax(axis=1)[:, None]
    return pd.DataFrame(
        {
            "image": typed.image.to_numpy(),
            "given": typed.label.to_numpy(),
            "refined": np.array(tree.nodes, object)[nodes],
            "confidence": reached.round(4),
            "probably_wrong": np.where(refinement.flagged, "true", "false"),
            "wrong_probability": refinement.wrong.astype(float).round(4),
            "best_leaf": np.array(tree.leaves, object)[np.take_along_axis(refinement.columns, best, 1)[:, 0]],
            "best_leaf_probability": refinement.probabilities.max(axis=1).astype(float).round(4),
        }
    )


def _masses(tree: Hierarchy, labels: Indices, refinement: Refinement, rows: slice) -> sparse.csr_array:
    columns, probabilities = refinement.columns[rows], refinement.probabilities[rows]
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    listed = sparse.csr_array((probabilities.ravel(), columns.ravel(), starts), shape=(len(columns), len(tree.leaves)))
    # Only the likeliest leaves are listed, but all that is not wrong is known to lie under the label.
    unlisted = 1 - refinement.wrong[rows] - listed.multiply(tree.leaves_under[labels[rows]]).sum(axis=1)
    under_label = tree.ancestors[labels[rows]].multiply(unlisted.clip(min=0)[:, None])
    return sparse.csr_array(node_masses(tree, listed) + under_label)
