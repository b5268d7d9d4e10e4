"""What `everylabel votes` writes and says."""

from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.doubt import doubt
from everylabel.annotations.majority import count_support
from everylabel.annotations.table import Annotations, Indices
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior
from everylabel.report.evidence import evidence_lines

SURE = 0.9
HEAD_START = 3  # votes, so that a doubtful image with one or two is not passed over for a clear one with none
_ABOVE_HALF = 0.5001
_DECIMALS = 4


def label_sheet(
    tree: Hierarchy, names: list[str], votes: Annotations, posterior: Posterior, *, saw_images: bool, is_flat: bool
) -> pd.DataFrame:
    """A row per image. One that has neither votes nor features gets no label."""
    totals, given, nodes = votes.per_image, posterior.given, np.array(tree.nodes, object)
    if is_flat:
        chosen, confidence = tree.leaf_nodes[posterior.columns[:, 0]], posterior.probabilities[:, 0].astype(float)
    elif saw_images or totals.max() > 1:
        chosen, confidence = posterior.most_precise(tree, _ABOVE_HALF)
    else:
        chosen, confidence = given, 1 - posterior.wrong.astype(float)
    support = count_support(tree, votes)
    most = support.max(axis=1).toarray()
    is_tied = (support[np.arange(len(given)), given] < most) | (totals == 0)
    for_label = np.bincount(votes.image, _are_related(tree, votes.label, chosen[votes.image]), len(given)).astype(int)
    image, node = support.tocoo().coords
    is_leading = support.tocoo().data == most[image]
    follows_a_leader = np.bincount(image, is_leading & _are_related(tree, node, chosen[image]), len(given)) > 0
    kinds = {
        "unknown": (totals == 0) & (not saw_images),
        "predicted": totals == 0,
        "overruled": ~follows_a_leader,
        "coarsened": ~tree.covers(given, chosen),
        "tie broken": is_tied & (chosen != given),
        "disputed": is_tied,
        "refined": np.diff(tree.leaves_under.indptr)[chosen] < np.diff(tree.leaves_under.indptr)[given],
    }
    columns: dict[str, Any] = {
        "image": names,
        "label": np.where(kinds["unknown"], "", nodes[chosen]),
        "confidence": confidence.round(_DECIMALS),
        "status": np.select(list(kinds.values()), list(kinds), "as voted"),
        "votes": totals,
        "votes_for_label": for_label,
        "majority": np.where(is_tied, "", nodes[given]),
    }
    if saw_images and not is_flat and len(posterior.unlisted):
        columns["unlisted_probability"] = posterior.unlisted.astype(float).round(_DECIMALS)
    if posterior.columns.shape[1] == len(tree.leaves):
        by_leaf = zip(tree.leaves, posterior.listed().toarray().astype(float).round(_DECIMALS).T, strict=True)
        columns |= {f"p_{name}": own for name, own in by_leaf}
    return pd.DataFrame(columns)


def _are_related(tree: Hierarchy, first: Indices, second: Indices) -> np.ndarray:
    """Pair by pair: whether one is the other, or lies above it."""
    return tree.covers(first, second) | tree.covers(second, first)


def next_sheet(labels: pd.DataFrame, probabilities: np.ndarray, count: int) -> pd.DataFrame:
    """The most worthwhile first, each image once."""
    gains = doubt(probabilities, labels.votes.to_numpy() + HEAD_START)
    return labels.iloc[np.argsort(-gains, kind="stable")[:count]][["image", "label", "confidence", "status", "votes"]]


def summary(votes: Annotations, posterior: Posterior, labels: pd.DataFrame, *, saw_images: bool) -> str:
    who = f"by {len(votes.annotators):,} annotators" if votes.annotators else "without annotators' names"
    statuses = ", ".join(f"{count:,} {status}" for status, count in labels.status.value_counts().items())
    lines = [
        f"{len(votes):,} votes {who}, on {len(labels):,} images of {len(posterior.sizes):,} classes.",
        f"Labels: {statuses}.",
    ]
    if saw_images or labels.votes.max() > 1:
        unsure = (labels.confidence < SURE).sum()
        lines.append(f"An estimated {1 - posterior.wrong_rate:.0%} of the votes are right.")
        lines.append(f"Labels with a confidence below {SURE:.0%}: {unsure:,}.")
        lines += evidence_lines(posterior)
    else:
        lines.append(
            "With one vote per image and no images, nothing can check a vote: the labels are the votes, and their "
            "confidence is only an assumption. Add the images, or a second vote on some."
        )
    return "\n".join(lines)
