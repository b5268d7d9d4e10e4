"""refined.csv: what the features say about each given label."""

import numpy as np
import pandas as pd

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior
from everylabel.inference.posterior import Vector


def refined_table(
    tree: Hierarchy, typed: pd.DataFrame, labels: Indices, refinement: Posterior, chosen: tuple[Indices, Vector]
) -> pd.DataFrame:
    """A row per training image. `typed` has its name and label as the user wrote them, and `chosen` its
    refined node with that node's probability."""
    nodes, reached = chosen
    best = refinement.probabilities.argmax(axis=1)[:, None]
    sheet = pd.DataFrame(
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
    if len(refinement.unlisted):
        sheet["unlisted_probability"] = refinement.unlisted.astype(float).round(4)
        sheet["unlisted_cluster"] = _cluster_names(tree, labels, refinement.unlisted_clusters)
    return sheet.assign(
        **{column: typed[column].to_numpy() for column in ("group", "sequence", "time") if column in typed}
    )


def _cluster_names(tree: Hierarchy, labels: Indices, clusters: Indices) -> list[str]:
    """As in "unlisted Laridae 2", for the second largest cluster under that label. Empty outside any."""
    members = pd.DataFrame({"cluster": clusters, "label": labels})[clusters >= 0]
    label_of = members.groupby("cluster").label.first()
    numbers = label_of.groupby(label_of).cumcount() + 1
    names = {
        own: f"unlisted {tree.nodes[label]} {numbers[own]}".replace(" (root)", "") for own, label in label_of.items()
    }
    return [names.get(cluster, "") for cluster in clusters.tolist()]
