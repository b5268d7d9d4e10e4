"""All that a fit has found, and what may honestly be said of it. The templates say it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from everylabel.common.messages import command_line
from everylabel.counts import BLIND, GRID, SINGLE
from everylabel.counts.records import Records
from everylabel.hierarchy.graph import Hierarchy, path_to, rank_of, rules_out_a_leaf
from everylabel.inference.posterior import Posterior, Vector
from everylabel.metrics.intervals import wilson_interval
from everylabel.report import classes as criteria
from everylabel.report.classes import ON_TEST, Outcomes, class_table, frames_per_burst, worst_first
from everylabel.report.people import PERSON_SCORE
from everylabel.survey import Survey

THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99)
# Shares of the labels, from which each is worth a remark.
_MANY_ANSWERS, _MANY_UNNAMED, _MANY_COPIES, _MOSTLY = 0.25, 0.1, 0.1, 0.8
_LEAST_VOTES = 10  # labels, before an annotator is called weak
_NOTABLE_GAIN = 1  # points of accuracy, for which a coarser answer is worth a mention
_QUESTIONS = 100
_AUDITED = 300  # gives an accuracy to within about 5 points

Obstacle = Literal["no labels", "nothing held out", "labels in doubt", "too few precise labels", "one class"]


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

    WEAK_SKILL = 70  # percent right

    # The survey

    @cached_property
    def has_labels(self) -> bool:
        """Whether a person has said anything about any image."""
        return bool(self.facts["accuracy"] or rules_out_a_leaf(self.tree, self.posterior.given).any())

    @cached_property
    def nouns(self) -> tuple[str, str]:
        """What to call one leaf, and several."""
        is_species = all(self.tree.ranks[leaf] == "species" for leaf in self.tree.leaf_nodes)
        return ("species", "species") if is_species else ("class", "classes")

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

    @cached_property
    def named_to_leaf(self) -> int:
        """How many rows of refined.csv name a leaf."""
        return int(self.refined.refined.isin(self.tree.leaves).sum())

    @cached_property
    def may_show_a_person(self) -> NDArray[np.bool_]:
        return self.refined.reindex(columns=[PERSON_SCORE], fill_value=0)[PERSON_SCORE].to_numpy() > 0

    @property
    def weak_annotators(self) -> list[str]:
        if (people := self.sheets.get("annotators.csv")) is None:
            return []
        return list(people.annotator[(people.estimated_accuracy < self.WEAK_SKILL) & (people.votes >= _LEAST_VOTES)])

    # The accuracy

    @property
    def has_test(self) -> bool:
        """Whether the outcomes are on test images, and not from the folds."""
        return (self.facts["accuracy"] or {}).get("on") == ON_TEST

    def interval(self, hits: ArrayLike, images: ArrayLike) -> tuple[Vector, Vector]:
        """The 95% interval of a share, in percent, with the frames of a burst counted as one image."""
        frames = frames_per_burst(self.tree, self.posterior, in_folds=not self.has_test)
        return wilson_interval(np.divide(hits, frames), np.divide(images, frames))

    def with_accuracy(self, table: pd.DataFrame) -> pd.DataFrame:
        """To a table of how many `images` were `right`, adds the `accuracy` in percent, from `low` to `high`."""
        low, high = self.interval(table.right, table.images)
        return table.assign(accuracy=100 * table.right / table.images, low=low, high=high)

    @cached_property
    def scored(self) -> dict[str, Any] | None:
        """The accuracy for the model's card, by rank too, and with an interval that counts a burst as one image."""
        if not (scored := self.facts["accuracy"]):
            return None
        limits = self.interval(round(scored["top1"] * scored["images"] / 100), scored["images"])
        by_rank = dict(zip(self.by_rank["rank"], self.by_rank.accuracy.astype(float).round(2).tolist(), strict=True))
        return {**scored, "top1_interval": [round(float(limit), 2) for limit in limits], "by_rank": by_rank}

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
        # Where the hierarchy names no rank, "level 3" would mean nothing to the reader.
        titles = [tree.ranks[node] or (self.nouns[0] if tree.is_leaf[node] else "group") for node in table.node]
        return self.with_accuracy(table).assign(title=titles, example=[tree.nodes[node] for node in table.node])

    @property
    def safer_rank(self) -> dict[str, Any] | None:
        """The lowest rank above the leaves at which the model is clearly good, and better than at the leaves."""
        if self.obstacle or not self.scored:
            return None
        coarser = self.by_rank[~self.tree.is_leaf[self.by_rank.node.to_numpy(np.int64)]]
        safer = coarser[(coarser.accuracy >= self.scored["top1"] + _NOTABLE_GAIN) & (coarser.low >= criteria.GOOD)]
        return safer.iloc[-1].to_dict() if len(safer) else None

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """Per probability that any likeliest leaf reaches: the share of images that do, and how often it is right."""
        reached = self.outcomes.confidence >= np.array(THRESHOLDS)[:, None]
        images, right = reached.sum(axis=1), (reached & self.outcomes.is_right).sum(axis=1)
        table = pd.DataFrame({"confidence": THRESHOLDS, "images": images, "right": right})[images > 0]
        return self.with_accuracy(table).assign(share=100 * table.images / reached.shape[1])

    @property
    def audit(self) -> dict[str, Any] | None:
        """The audit's facts. Their `top1` is None until it has enough answers."""
        return self.facts.get("audit")

    @property
    def answered_audit(self) -> dict[str, Any] | None:
        """The audit, once it has an accuracy."""
        return self.audit if self.audit and self.audit["top1"] is not None else None

    # Why the accuracy may mislead

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """Why the labels give no figure, if they give none."""
        if not self.has_labels:
            return "no labels"
        if not self.scored:
            return "nothing held out"
        if self.scored.get("misjudged_labels", 0) > criteria.MOST_MISJUDGED:
            return "labels in doubt"
        if self.scored.get("never_named", 0) >= _MANY_UNNAMED * self.scored["images"]:
            return "too few precise labels"
        return "one class" if (self.classes.tested > 0).sum() == 1 else None

    @property
    def shown_changes(self) -> list[str]:
        """The changes since the last fit, without a comparison of accuracies that would give a withheld figure."""
        is_withheld = self.scored and self.obstacle
        return [line for line in self.changes if not (is_withheld and line.startswith("Accuracy"))]

    @property
    def most_tested(self) -> str:
        return self.tree.leaves[self.classes.tested.argmax()]

    @cached_property
    def beside_dominant(self) -> dict[str, Any] | None:
        """Where one class, such as blank frames, has over two thirds of the tested images: the accuracy on the rest."""
        others = self.classes[self.classes["class"] != self.most_tested].dropna(subset="recall")
        images, hits = others.tested.sum(), (others.recall * others.tested / 100).round().sum()
        if not 0 < 2 * images < self.classes.tested.max():
            return None
        return {"images": images, "top1": 100 * hits / images, "top1_interval": self.interval(hits, images)}

    @property
    def precise_share(self) -> float:
        """The share of precise labels among the images that the accuracy stands for."""
        return float(self.tree.is_leaf[self.outcomes.labels if self.has_test else self.posterior.given].mean())

    @property
    def is_mostly_precise(self) -> bool:
        return self.precise_share >= _MOSTLY

    @property
    def sampling_bias(self) -> tuple[Literal["hard questions", "few precise"], float] | None:
        """Why the precise labels may be no random sample, with the share of them that are answers, or of all labels."""
        precise, modes = self.refined.image[self.tree.is_leaf[self.posterior.given]], self.answers["mode"]
        asked = precise.isin(self.answers.image[modes.isin([SINGLE, GRID])]).mean()
        drawn = precise.isin(self.answers.image[modes == BLIND]).mean()
        if not self.has_test and asked >= _MANY_ANSWERS:
            return "hard questions", asked
        rests_on_audit = not self.has_test and drawn >= _MOSTLY
        return None if self.is_mostly_precise or rests_on_audit else ("few precise", self.precise_share)

    @property
    def has_many_copies(self) -> bool:
        """Whether many training images are near copies that nothing keeps out of the test split."""
        copies, groups = self.burst_lengths.frames[~self.burst_lengths.is_given].sum(), self.survey.training.groups
        return bool(copies > _MANY_COPIES * len(groups) and len(np.unique(groups)) == len(groups))

    @property
    def is_belied_by_audit(self) -> bool:
        """Whether the labels give an interval that lies wholly above the audit's."""
        audit, scored = self.answered_audit, self.scored
        return bool(audit and scored and scored["top1_interval"][0] > audit["top1_interval"][1])

    # The classes

    @cached_property
    def classes(self) -> pd.DataFrame:
        is_tied = self.survey.training.annotations.lacks(self.posterior.given)
        return class_table(self.tree, self.posterior, self.outcomes, is_tied, in_folds=not self.has_test)

    @cached_property
    def worst_first(self) -> pd.DataFrame:
        """The one order in which the report names classes."""
        return worst_first(self.classes)

    def classes_that_are(self, *verdicts: str) -> list[str]:
        """The names of those with any of these verdicts, the worst first."""
        return list(self.worst_first["class"][self.worst_first.verdict.isin(verdicts)])

    @property
    def never_found(self) -> list[str]:
        """Classes that were missed in every test, though in too few to be called unreliable."""
        classes = self.worst_first
        return list(classes["class"][(classes.recall == 0) & (classes.verdict != criteria.UNRELIABLE)])

    @property
    def never_named(self) -> list[str]:
        """Leaves that have images, though no label singles them out. The label of an only child's parent does."""
        under = self.tree.leaves_under[np.unique(self.survey.training.annotations.label)]
        is_named = under[np.diff(under.indptr) == 1].sum(axis=0) > 0
        return list(self.worst_first["class"][~is_named[self.worst_first.index]])

    def commands(self, data: Path | None, model: Path) -> dict[str, str]:
        """The commands to suggest, for these folders. They need no options, since a refit keeps those."""
        half = max(1, self.facts["bursts"] // 2)  # asking about more would be little saving over labelling them all
        survey = str(data or "SURVEY")
        fit = ["everylabel", "fit", survey, "--out", str(model)]
        return {
            "survey": survey,
            "fit": command_line(fit),
            "ask": command_line([*fit, "--next", str(min(_QUESTIONS, half))]),
            "audit": command_line([*fit, "--audit", str(min(_AUDITED, half))]),
            "review": command_line(["everylabel", "review", survey, "--out", str(model)]),
            "predict": command_line(["everylabel", "predict", str(model), "NEW", "--out", "predictions.csv"]),
        }
