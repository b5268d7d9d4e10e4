"""What may honestly be said about the model's accuracy, its classes and its annotators. The templates say it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from everylabel.counts import BLIND, GRID, SINGLE
from everylabel.report.classes import GOOD, MOST_MISJUDGED, UNRELIABLE
from everylabel.report.findings import Findings

# Shares of the labels, from which each is worth a remark.
_MANY_ANSWERS, _MANY_UNNAMED, _MANY_COPIES, _MOSTLY = 0.25, 0.1, 0.1, 0.8
_LEAST_VOTES = 10  # labels, before an annotator is called weak
_NOTABLE_GAIN = 1  # points of accuracy, for which a coarser answer is worth a mention

Obstacle = Literal["no labels", "nothing held out", "labels in doubt", "too few precise labels", "one class"]


class Dominant(NamedTuple):
    """A class such as blank frames, which holds over two thirds of the tested images."""

    name: str
    others: dict[str, Any]  # `images`, `top1` and `top1_interval` of all other classes together


@dataclass(frozen=True)
class Verdict:
    WEAK_SKILL: ClassVar[int] = 70  # percent right

    found: Findings

    @cached_property
    def obstacle(self) -> Obstacle | None:
        """Why the labels give no figure, if they give none."""
        scored = self.found.scored
        if not self.found.has_labels:
            return "no labels"
        if not scored:
            return "nothing held out"
        if scored.get("misjudged_labels", 0) > MOST_MISJUDGED:
            return "labels in doubt"
        if scored.get("never_named", 0) >= _MANY_UNNAMED * scored["images"]:
            return "too few precise labels"
        return "one class" if len(self.tested_classes) == 1 else None

    @property
    def is_known(self) -> bool:
        return self.obstacle is None

    @property
    def tested_classes(self) -> list[str]:
        classes = self.found.classes
        return list(classes["class"][classes.tested > 0])

    @property
    def changes(self) -> list[str]:
        """The changes since the last fit, without a comparison of accuracies that would give a withheld figure."""
        is_withheld = self.found.scored and not self.is_known
        return [line for line in self.found.changes if not (is_withheld and line.startswith("Accuracy"))]

    @cached_property
    def dominant(self) -> Dominant | None:
        classes = self.found.classes
        commonest = classes.loc[classes.tested.idxmax()]
        others = classes.drop(commonest.name).dropna(subset="recall")
        if not 0 < 2 * (images := others.tested.sum()) < commonest.tested:
            return None
        hits = (others.recall * others.tested / 100).round().sum()
        scored = {"images": images, "top1": 100 * hits / images, "top1_interval": self.found.interval(hits, images)}
        return Dominant(commonest["class"], scored)

    @property
    def precise_share(self) -> float:
        """The share of precise labels among the images that the accuracy stands for."""
        found = self.found
        return float(found.tree.is_leaf[found.outcomes.labels if found.has_test else found.posterior.given].mean())

    @property
    def is_mostly_precise(self) -> bool:
        return self.precise_share >= _MOSTLY

    @property
    def asked_share(self) -> float:
        """The share of the precise labels that answer the model's questions or grids, which are no random sample."""
        return self._share_answered(SINGLE, GRID)

    @property
    def rests_on_questions(self) -> bool:
        return not self.found.has_test and self.asked_share >= _MANY_ANSWERS

    @property
    def rests_on_audit(self) -> bool:
        return not self.found.has_test and self._share_answered(BLIND) >= _MOSTLY

    def _share_answered(self, *modes: str) -> float:
        found = self.found
        precise = found.refined.image[found.tree.is_leaf[found.posterior.given]]
        return float(precise.isin(found.answers.image[found.answers["mode"].isin(modes)]).mean())

    @property
    def has_many_copies(self) -> bool:
        """Whether many training images are near copies that nothing keeps out of the test split."""
        bursts = self.found.burst_lengths
        copies = bursts.frames[~bursts.is_given].sum()
        groups = self.found.training.groups
        return bool(copies > _MANY_COPIES * len(groups) and len(np.unique(groups)) == len(groups))

    @property
    def is_belied_by_audit(self) -> bool:
        """Whether the labels give an interval that lies wholly above the audit's."""
        audit, scored = self.found.answered_audit, self.found.scored
        return bool(audit and scored and scored["top1_interval"][0] > audit["top1_interval"][1])

    @property
    def safer_rank(self) -> dict[str, Any] | None:
        """The lowest rank above the leaves at which the model is clearly good, and better than at the leaves."""
        ranks, scored = self.found.by_rank, self.found.scored
        if not scored:
            return None
        coarser = ranks[~self.found.tree.is_leaf[ranks.node.to_numpy(np.int64)]]
        safer = coarser[(coarser.accuracy >= scored["top1"] + _NOTABLE_GAIN) & (coarser.low >= GOOD)]
        return safer.iloc[-1].to_dict() if len(safer) else None

    @property
    def never_found(self) -> list[str]:
        """Classes that were missed in every test, though in too few to be called unreliable."""
        classes = self.found.worst_first
        return list(classes["class"][(classes.recall == 0) & (classes.verdict != UNRELIABLE)])

    @property
    def never_named(self) -> list[str]:
        """Leaves that have images, though no label singles them out. The label of an only child's parent does."""
        under = self.found.tree.leaves_under[np.unique(self.found.training.annotations.label)]
        is_named = under[np.diff(under.indptr) == 1].sum(axis=0) > 0
        classes = self.found.worst_first
        return list(classes["class"][~is_named[classes.index]])

    @property
    def weak_annotators(self) -> list[str]:
        if (people := self.found.sheets.get("annotators.csv")) is None:
            return []
        return list(people.annotator[(people.estimated_accuracy < self.WEAK_SKILL) & (people.votes >= _LEAST_VOTES)])
