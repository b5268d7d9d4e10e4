"""refined.csv: what the features say about each given label."""

import numpy as np
import pandas as pd

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior


def refined_table(
    tree: Hierarchy, typed: pd.DataFrame, labels: Indices, refinement: Posterior, confidence: float
) -> pd.DataFrame:
    """A row per training image. `typed` has its name and label as the user wrote them."""
    # Callers of the first release give the labels apart, and may have only the arrays that are per image.
    arrays = refinement.columns, refinement.probabilities, refinement.wrong
    nodes, reached = Posterior(*arrays, 0, np.zeros(len(tree.leaves)), 0, labels).most_precise(tree, confidence)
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
