"""All that a fit has found, as its report needs it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.counts.records import Records
from everylabel.features.crops import Box
from everylabel.features.image_set import FEATURES_FILE, ImageSet
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.hierarchy.paths import path_to, rank_of
from everylabel.inference import Posterior
from everylabel.inference.posterior import Vector
from everylabel.metrics.intervals import wilson_interval
from everylabel.report.classes import class_table, frames_per_burst, worst_first
from everylabel.report.outcomes import Outcomes
from everylabel.report.people import may_show_a_person

THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True, kw_only=True)
class Findings:
    tree: Hierarchy
    posterior: Posterior
    outcomes: Outcomes
    has_test: bool  # whether the outcomes are on test images, and not from the folds
    facts: dict[str, Any]  # as in the model's card
    refined: pd.DataFrame
    images: ImageSet  # for training; their files need not exist
    annotations: Annotations  # of those images
    suggestions: tuple[Suggestions, ...] = ()
    annotators: pd.DataFrame | None
    confusions: pd.DataFrame
    changes: list[str]  # since the last fit, in sentences
    questions: int  # in next.csv
    answered: float  # the share of the precise training labels that are answers
    has_groups: bool
    shared_groups: int  # in both splits
    data: Path | None  # None for a survey in data frames
    out: Path
    features: str  # the backbone's name, or the file's
    shared_bursts: int = 0  # in both splits, among those that the column `sequence` names
    audit: dict[str, Any] | None = None  # as in the model's card; its `top1` is None until it has enough answers
    # As in counts.csv: class, count, low, high, checked; with bursts also events, events_low, events_high.
    counts: pd.DataFrame | None = None
    records: Records | None = None  # of all images, if any has a time of day
    beside_people: NDArray[np.bool_] | bool = False  # per image: whether mixed.csv has a person in its burst
    boxes: dict[Path, Box] = field(default_factory=dict)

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
        return may_show_a_person(self.tree, self.annotations, self.suggestions, self.posterior) | self.beside_people

    @cached_property
    def classes(self) -> pd.DataFrame:
        is_tied = self.annotations.lacks(self.posterior.given)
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
        frames = frames_per_burst(self.posterior)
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
