"""The judgements behind the report's cards of what can be trusted, and what cannot."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from everylabel.report.classes import GOOD, UNRELIABLE
from everylabel.report.findings import Findings

_LEAST_VOTES = 10  # labels, before an annotator is called weak
_NOTABLE_GAIN = 1  # points of accuracy, for which a coarser answer is worth a mention


@dataclass(frozen=True)
class Verdict:
    WEAK_SKILL: ClassVar[int] = 70  # percent right

    found: Findings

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
        under = self.found.tree.leaves_under[np.unique(self.found.annotations.label)]
        is_named = under[np.diff(under.indptr) == 1].sum(axis=0) > 0
        classes = self.found.worst_first
        return list(classes["class"][~is_named[classes.index]])

    @property
    def weak_annotators(self) -> list[str]:
        if (people := self.found.annotators) is None:
            return []
        return list(people.annotator[(people.estimated_accuracy < self.WEAK_SKILL) & (people.votes >= _LEAST_VOTES)])
