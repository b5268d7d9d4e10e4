"""classes.csv: what each class was learned from, and how far the model can be trusted with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Hierarchy, Indices, lineage, rank_of, rules_out_a_leaf
from everylabel.inference import Posterior
from everylabel.metrics.intervals import wilson_interval

ON_TEST, IN_FOLDS = "test images", "held-out precise labels"
VERDICTS = UNRELIABLE, DOUBTFUL, UNCERTAIN, RELIABLE, UNMEASURED, ABSENT = (
    "unreliable",
    "labels in doubt",
    "uncertain",
    "reliable",
    "unmeasured",
    "absent",
)
# Percent. A verdict needs its intervals wholly above or below POOR: twelve right of twelve, or none of two.
GOOD, POOR = 90, 75
LEAST_TESTED = 5
_MOST_CONFUSIONS = 3
# The folds leave out labels that are probably wrong. Where more than this percentage of the labels is expected to be
# left out though right, or kept though wrong, a figure from the rest may be off by as many points.
MOST_MISJUDGED = 5
_IN_DOUBT = 0.25  # a label's probability of being wrong, from which it counts as in doubt


@dataclass(frozen=True)
class Outcomes:
    """What a model said about images that it had not seen, beside their labels."""

    labels: Indices  # nodes, of any rank
    predicted: Indices  # nodes: the likeliest leaf of each
    # For precisely labelled images, or a random sample of them:
    confidence: NDArray[Any]  # the calibrated probability of the likeliest leaf
    is_right: NDArray[np.bool_]


def class_table(
    tree: Hierarchy, posterior: Posterior, outcomes: Outcomes, is_tied: NDArray[np.bool_], *, in_folds: bool = False
) -> pd.DataFrame:
    """A row per leaf, in the order of `tree.leaves`. Precision and recall are in percent.

    An image `is_tied` if its labels contradict each other and have no majority.

    Outcomes `in_folds` are scored against training labels, so a class gets no figures if its labels are in doubt.
    """
    count, is_precise = len(tree.leaves), tree.is_leaf[outcomes.labels]
    true, named = tree.leaf_column[outcomes.labels[is_precise]], tree.leaf_column[outcomes.predicted[is_precise]]
    tested, predicted, hits = (np.bincount(own, minlength=count) for own in (true, named, true[true == named]))
    frames = frames_per_burst(tree, posterior, in_folds=in_folds)
    table = pd.DataFrame(
        {
            "class": tree.leaves,
            "verdict": "",
            "images": posterior.listed().sum(axis=0).round().astype(int),
            **_labels_by_rank(tree, posterior, is_tied),
            "tested": tested,
            **_share("recall", hits, tested, frames),
            "predicted": predicted,
            **_share("precision", hits, predicted, frames),
            "confused_with": _commonest(tree, true[true != named], named[true != named]),
            "takes_images_of": _commonest(tree, named[true != named], true[true != named]),
            "lineage": [lineage(tree, node) for node in tree.leaf_nodes],
        }
    )
    is_named = np.isin(tree.leaf_nodes, posterior.given)
    is_doubtful = _has_doubtful_labels(tree, posterior) & in_folds
    table.loc[is_doubtful, table.columns.str.match("recall|precision")] = np.nan
    reasons = {
        ABSENT: (table.images + tested + predicted == 0) & (posterior.sizes < 1) & ~is_named,
        DOUBTFUL: is_doubtful,
        UNRELIABLE: (table[["recall_high", "precision_high"]] < POOR).any(axis=1),
        UNMEASURED: tested < LEAST_TESTED,
        RELIABLE: (table[["recall", "precision"]] >= GOOD).all(axis=1)
        & (table[["recall_low", "precision_low"]] >= POOR).all(axis=1),
    }
    return table.assign(verdict=np.select(list(reasons.values()), list(reasons), UNCERTAIN))


def worst_first(classes: pd.DataFrame) -> pd.DataFrame:
    """The classes that occur, by the lower of recall and precision, and then with the most tested first.

    A class without figures comes after the poor ones if its labels are in doubt, and else just before the good ones.
    """
    present = classes[classes.verdict != ABSENT]
    lower_figure = present[["recall", "precision"]].min(axis=1)
    lower_figure = lower_figure.fillna(present.verdict.map({DOUBTFUL: POOR})).fillna(GOOD)
    is_reliable = present.verdict == RELIABLE
    return present.iloc[np.lexsort((-present.images, -present.tested, lower_figure, is_reliable))]


def _has_doubtful_labels(tree: Hierarchy, posterior: Posterior) -> np.ndarray:
    """Per leaf: most of its precise labels are in doubt, or too many cannot be judged, both its own and overall."""
    is_precise = tree.is_leaf[posterior.given]
    wrong = posterior.wrong[is_precise]
    labels = pd.DataFrame({"in_doubt": wrong > _IN_DOUBT, "misjudged": 100 * np.minimum(wrong, 1 - wrong)})
    per_leaf = labels.groupby(tree.leaf_column[posterior.given[is_precise]]).mean().reindex(range(len(tree.leaves)))
    is_general = labels.misjudged.mean() > MOST_MISJUDGED
    return ((per_leaf.in_doubt > 0.5) | (is_general & (per_leaf.misjudged > MOST_MISJUDGED))).to_numpy()


def frames_per_burst(tree: Hierarchy, posterior: Posterior, *, in_folds: bool) -> float:
    """The frames of a burst are mostly right or wrong together, so an interval counts this many images as one.

    It is Kish's design effect: the number of tested frames in the burst of an average one. The folds test the precise
    labels. For a test split, all training images stand in.
    """
    sizes = np.bincount(posterior.bursts[tree.is_leaf[posterior.given]] if in_folds else posterior.bursts)
    return float(sizes @ sizes / sizes.sum()) if sizes.any() else 1.0


def _share(name: str, hits: Indices, trials: Indices, frames: float) -> dict[str, np.ndarray]:
    low, high = wilson_interval(hits / frames, trials / frames)
    share = 100 * hits / np.where(trials > 0, trials, np.nan)
    return {name: share.round(1), f"{name}_low": low.round(1), f"{name}_high": high.round(1)}


def _labels_by_rank(tree: Hierarchy, posterior: Posterior, is_tied: NDArray[np.bool_]) -> dict[str, np.ndarray]:
    """A column of labels per rank, the finest first. A coarse label is shared out as its image's probabilities are."""
    nodes, node_of, counts = np.unique(posterior.given, return_inverse=True, return_counts=True)
    is_coarse, listed = ~tree.is_leaf[posterior.given] & ~is_tied, posterior.listed()
    named = tree.leaves_under[nodes] * (counts * tree.is_leaf[nodes])[:, None]
    ranks = np.array([rank_of(tree, node) for node in nodes], object)
    ranks[~rules_out_a_leaf(tree, nodes)] = "none"
    order = ranks[np.lexsort((-tree.depth[nodes], ~tree.is_leaf[nodes]))]
    sums = {
        own: (ranks == own) @ named + ((ranks == own)[node_of] & is_coarse) @ listed for own in dict.fromkeys(order)
    }
    if is_tied.any():
        sums["disputed"] = is_tied @ listed
    return {f"labels_{rank.replace(' ', '_')}": labels.round().astype(int) for rank, labels in sums.items()}


def _commonest(tree: Hierarchy, own: Indices, other: Indices) -> list[str]:
    """Per leaf, the `other` leaves that it is paired with most often, as in "Larus fuscus (4); Larus canus (1)"."""
    pairs = pd.DataFrame({"own": own, "other": other}).value_counts().groupby(level="own").head(_MOST_CONFUSIONS)
    listed: list[list[str]] = [[] for _ in tree.leaves]
    for (leaf, with_leaf), times in pairs.items():
        listed[leaf].append(f"{tree.leaves[with_leaf]} ({times})")
    return ["; ".join(names) for names in listed]
