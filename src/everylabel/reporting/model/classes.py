"""classes.csv: what each class was learned from, and how far the model can be trusted with it."""

import numpy as np
import pandas as pd

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.inference import Posterior
from everylabel.model.outcomes import Outcomes, wilson_interval
from everylabel.model.taxa import lineage, rank_of

VERDICTS = UNRELIABLE, UNCERTAIN, RELIABLE, UNMEASURED, ABSENT = (
    "unreliable",
    "uncertain",
    "reliable",
    "unmeasured",
    "absent",
)
GOOD, POOR, LEAST_BOUND = 90, 75, 70  # percent; ten right out of ten just reach the bound
LEAST_TESTED = 5
_MOST_CONFUSIONS = 3


def class_table(tree: Hierarchy, posterior: Posterior, outcomes: Outcomes) -> pd.DataFrame:
    """A row per leaf, in the order of `tree.leaves`. Precision and recall are in percent."""
    count, is_precise = len(tree.leaves), tree.is_leaf[outcomes.labels]
    true, said = tree.leaf_column[outcomes.labels[is_precise]], tree.leaf_column[outcomes.predicted[is_precise]]
    tested, predicted, hits = (np.bincount(own, minlength=count) for own in (true, said, true[true == said]))
    table = pd.DataFrame(
        {
            "class": tree.leaves,
            "verdict": "",
            "images": posterior.listed().sum(axis=0).round().astype(int),
            **_labels_by_rank(tree, posterior),
            "tested": tested,
            **_share("recall", hits, tested),
            "predicted": predicted,
            **_share("precision", hits, predicted),
            "confused_with": _commonest(tree, true[true != said], said[true != said]),
            "takes_images_of": _commonest(tree, said[true != said], true[true != said]),
            "lineage": [lineage(tree, node) for node in tree.leaf_nodes],
        }
    )
    is_named = np.isin(tree.leaf_nodes, posterior.given)
    reasons = {
        ABSENT: (table.images + tested + predicted == 0) & (posterior.sizes < 1) & ~is_named,
        UNRELIABLE: ((tested >= LEAST_TESTED) & (table.recall < POOR))
        | ((predicted >= LEAST_TESTED) & (table.precision < POOR)),
        UNMEASURED: tested < LEAST_TESTED,
        RELIABLE: (table[["recall", "precision"]] >= GOOD).all(axis=1)
        & (table[["recall_low", "precision_low"]] >= LEAST_BOUND).all(axis=1),
    }
    return table.assign(verdict=np.select(list(reasons.values()), list(reasons), UNCERTAIN))


def _share(name: str, hits: Indices, trials: Indices) -> dict[str, np.ndarray]:
    low, high = wilson_interval(hits, trials)
    share = 100 * hits / np.where(trials > 0, trials, np.nan)
    return {name: share.round(1), f"{name}_low": low.round(1), f"{name}_high": high.round(1)}


def _labels_by_rank(tree: Hierarchy, posterior: Posterior) -> dict[str, np.ndarray]:
    """The finest rank first. A precise label counts for the leaf that it names, a coarse one as the image may."""
    nodes, node_of, counts = np.unique(posterior.given, return_inverse=True, return_counts=True)
    is_coarse, listed = ~tree.is_leaf[posterior.given], posterior.listed()
    named = tree.leaves_under[nodes] * (counts * tree.is_leaf[nodes])[:, None]
    ranks = np.array([rank_of(tree, node) for node in nodes], object)
    ranks[~rules_out_a_leaf(tree, nodes)] = "none"
    order = ranks[np.lexsort((-tree.depth[nodes], ~tree.is_leaf[nodes]))]
    sums = {
        own: (ranks == own) @ named + ((ranks == own)[node_of] & is_coarse) @ listed for own in dict.fromkeys(order)
    }
    return {f"labels_{rank.replace(' ', '_')}": labels.round().astype(int) for rank, labels in sums.items()}


def _commonest(tree: Hierarchy, own: Indices, other: Indices) -> list[str]:
    """Per leaf, as in "Larus fuscus (4); Larus canus (1)"."""
    pairs = pd.DataFrame({"own": own, "other": other}).value_counts().groupby(level="own").head(_MOST_CONFUSIONS)
    listed: list[list[str]] = [[] for _ in tree.leaves]
    for (leaf, with_leaf), times in pairs.items():
        listed[leaf].append(f"{tree.leaves[with_leaf]} ({times})")
    return ["; ".join(names) for names in listed]
