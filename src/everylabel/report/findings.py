"""All that a fit has found, as its report needs it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from everylabel.counts.records import Records
from everylabel.features.image_set import FEATURES_FILE
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import path_to, rank_of, rules_out_a_leaf
from everylabel.inference import Posterior
from everylabel.inference.posterior import Vector
from everylabel.metrics.intervals import wilson_interval
from everylabel.report.classes import class_table, frames_per_burst, worst_first
from everylabel.report.outcomes import ON_TEST, Outcomes
from everylabel.report.people import PERSON_SCORE
from everylabel.survey import Survey

THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True, kw_only=True)
class Findings:
    tree: Hierarchy
    survey: Survey  # with its test images
    posterior: Posterior  # of the training images
    outcomes: Outcomes
    facts: dict[str, Any]  # as in the model's card
    refined: pd.DataFrame
    sheets: dict[str, pd.DataFrame]  # the further tables, by file name
    answers: pd.DataFrame  # `image` and `mode` of those that the fit has used
    changes: list[str]  # since the last fit, in sentences
    records: Records | None  # None if no image has a time of day
    data: Path | None  # None for a survey in data frames
    out: Path
    features: str  # the backbone's name, or the file's

    @cached_property
    def training(self) -> Survey:
        return self.survey.training

    @property
    def has_test(self) -> bool:
        """Whether the outcomes are on test images, and not from the folds."""
        return (self.facts["accuracy"] or {}).get("on") == ON_TEST

    @property
    def audit(self) -> dict[str, Any] | None:
        """The audit's facts. Their `top1` is None until it has enough answers."""
        return self.facts.get("audit")

    @cached_property
    def has_labels(self) -> bool:
        """Whether a person has said anything about any image."""
        return bool(self.facts["accuracy"] or rules_out_a_leaf(self.tree, self.posterior.given).any())

    @property
    def machines(self) -> list[str]:
        """The sources of suggestions."""
        return [source.name for source in self.posterior.sources if source.is_machine]

    @property
    def answered_audit(self) -> dict[str, Any] | None:
        """The audit, once it has an accuracy."""
        return self.audit if self.audit and self.audit["top1"] is not None else None

    @cached_property
    def burst_lengths(self) -> pd.DataFrame:
        """A row per burst of several frames: its `frames`, and whether it `is_given` or was found as near copies."""
        by_burst = pd.Series(self.refined.sequence.to_numpy() != "").groupby(self.posterior.bursts)
        bursts = pd.DataFrame({"frames": by_burst.size(), "is_given": by_burst.any()})
        return bursts[bursts.frames > 1]

    @cached_property
    def unlisted_clusters(self) -> pd.Series:
        """The number of images in each, by its name in refined.csv, the largest first."""
        names = self.refined.reindex(columns=["unlisted_cluster"], fill_value="").unlisted_cluster
        return names[names != ""].value_counts()

    @property
    def takes_photographs(self) -> bool:
        return self.features != FEATURES_FILE

    @cached_property
    def scored(self) -> dict[str, Any] | None:
        """The accuracy for the model's card, by rank too, and with an interval that counts a burst as one image."""
        if not (scored := self.facts["accuracy"]):
            return None
        limits = self.interval(round(scored["top1"] * scored["images"] / 100), scored["images"])
        by_rank = dict(zip(self.by_rank["rank"], self.by_rank.accuracy.astype(float).round(2).tolist(), strict=True))
        return {**scored, "top1_interval": [round(float(limit), 2) for limit in limits], "by_rank": by_rank}

    @cached_property
    def named_to_leaf(self) -> int:
        """How many rows of refined.csv name a leaf."""
        return int(self.refined.refined.isin(self.tree.leaves).sum())

    @cached_property
    def may_show_a_person(self) -> NDArray[np.bool_]:
        return self.refined.reindex(columns=[PERSON_SCORE], fill_value=0)[PERSON_SCORE].to_numpy() > 0

    @cached_property
    def classes(self) -> pd.DataFrame:
        is_tied = self.training.annotations.lacks(self.posterior.given)
        return class_table(self.tree, self.posterior, self.outcomes, is_tied, in_folds=not self.has_test)

    @cached_property
    def worst_first(self) -> pd.DataFrame:
        """The one order in which the report names classes."""
        return worst_first(self.classes)

    def classes_that_are(self, *verdicts: str) -> list[str]:
        """The names of those with any of these verdicts, the worst first."""
        return list(self.worst_first["class"][self.worst_first.verdict.isin(verdicts)])

    def interval(self, hits: ArrayLike, images: ArrayLike) -> tuple[Vector, Vector]:
        """The 95% interval of a share, in percent, with the frames of a burst counted as one image."""
        frames = frames_per_burst(self.tree, self.posterior, in_folds=not self.has_test)
        return wilson_interval(np.divide(hits, frames), np.divide(images, frames))

    @cached_property
    def nouns(self) -> tuple[str, str]:
        """What to call one leaf, and several."""
        is_species = all(self.tree.ranks[leaf] == "species" for leaf in self.tree.leaf_nodes)
        return ("species", "species") if is_species else ("class", "classes")

    @cached_property
    def by_rank(self) -> pd.DataFrame:
        """From the top down: how often the likeliest leaf lies in the right taxon, where the label names one."""
        tree, pairs = self.tree, pd.DataFrame({"label": self.outcomes.labels, "leaf": self.outcomes.predicted})
        pairs = pairs.value_counts().rename("images").reset_index()
        paths = {label: path_to(tree, label) for label in pairs.label.unique()}
        pairs = pairs.assign(node=pairs.label.map(paths)).explode("node").astype({"node": np.int64})
        pairs = pairs[rules_out_a_leaf(tree, pairs.node.to_numpy())]
        nodes = pairs.node.to_numpy()
        pairs = pairs.assign(
            rank=pairs.node.map({node: rank_of(tree, node) for node in np.unique(nodes)}),
            right=pairs.images * tree.covers(nodes, pairs.leaf.to_numpy()),
            depth=np.where(tree.is_leaf[nodes], len(tree.levels), tree.depth[nodes]),
        )
        columns = {"images": "sum", "right": "sum", "depth": "mean", "node": "first"}
        table = pairs.groupby("rank").agg(columns).sort_values("depth", kind="stable").reset_index()
        low, high = self.interval(table.right, table.images)
        examples = [tree.nodes[node] for node in table.node]
        table = table.assign(accuracy=100 * table.right / table.images, low=low, high=high, example=examples)
        return table.assign(title=[self._rank_title(node) for node in table.node])

    def _rank_title(self, node: int) -> str:
        """The word for a node's rank. Where the hierarchy names none, "level 3" would mean nothing to the reader."""
        return self.tree.ranks[node] or (self.nouns[0] if self.tree.is_leaf[node] else "group")

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """Per probability that any likeliest leaf reaches: the share of images that do, and how often it is right."""
        outcomes = self.outcomes
        reached = outcomes.confidence >= np.array(THRESHOLDS)[:, None]
        images, right = reached.sum(axis=1), (reached & outcomes.is_right).sum(axis=1)
        low, high = self.interval(right, images)
        table = pd.DataFrame({"confidence": THRESHOLDS, "images": images, "right": right, "low": low, "high": high})
        table = table[images > 0]
        return table.assign(share=100 * table.images / reached.shape[1], accuracy=100 * table.right / table.images)
