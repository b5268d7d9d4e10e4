"""Claims with their verdicts, whichever part of a study judged them, and the table that lists them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.presentation.wording import listed

HOLDS, FAILS, OPEN, NOT_RUN = "holds", "does not hold", "inconclusive", "not run"
ALL, ALMOST_ALL, MOST = 1.0, 0.8, 0.5001  # the share of cases that must bear a claim out
BRUST_ET_AL = "Brust, Barz and Denzler (2020), in “Making Every Label Count”,"
CASES_NOTE = (
    "A case is one comparison, such as one noise setting or one budget. It bears a claim out if the 95% interval of "
    "each difference in it lies where the rule says, and contradicts it if one lies wholly elsewhere. Other cases are "
    "open. A claim holds if enough cases bear it out, does not hold if too few would even with the open ones, and is "
    "otherwise inconclusive. Where a case has several rivals, the difference shown is that to the strongest."
)
OPEN_NOTE = (
    "Brackets hold 95% intervals. A case is open if those against all its rivals do not settle it, or if it has none."
)
ROUNDING = 1e-9


def worst_of(outcomes: Iterable[str]) -> str:
    """The outcome of a case, from those of its differences."""
    return min(outcomes, key=[FAILS, OPEN, HOLDS].index)


def verdict_of(outcomes: Sequence[str], share: float = ALL) -> str:
    """The verdict, from the outcome of each case. One that was not run could go either way, as an open one could."""
    needed = share * len(outcomes) - ROUNDING
    if outcomes.count(HOLDS) >= needed:
        return HOLDS
    return OPEN if len(outcomes) - outcomes.count(FAILS) >= needed else FAILS


def tally(outcomes: Sequence[str], cases: str = "cases") -> str:
    """A sentence such as “Of 12 cases, 9 bear it out and 3 are open.” Empty for a single case."""
    if len(outcomes) == 1:
        return ""
    verbs = {
        HOLDS: ("bears it out", "bear it out"),
        FAILS: ("contradicts it", "contradict it"),
        OPEN: ("is open", "are open"),
        NOT_RUN: ("was not run", "were not run"),
    }
    if len(set(outcomes)) == 1:
        return f"{'Both' if len(outcomes) == 2 else f'All {len(outcomes)}'} {cases} {verbs[outcomes[0]][1]}."
    counts = {kind: outcomes.count(kind) for kind in verbs}
    parts = [f"{count} {verbs[kind][count > 1]}" for kind, count in counts.items() if count]
    return f"Of {len(outcomes)} {cases}, {listed(parts)}."


def predicate(verdict: str) -> str:
    """The verdict as the end of a sentence whose subject is a claim."""
    return "remains undecided" if verdict == OPEN else verdict


@dataclass(frozen=True)
class Judgement:
    topic: str
    claim: str
    rule: str
    published: str
    measured: str
    verdict: str
    table: str  # the file stem of the table that it rests on
    scope: str = ""  # follows the verdict, as in "holds on proxy data"

    def cells(self) -> list[Cell]:
        verdict, measured = Cell(self.verdict + self.scope), Cell(self.measured, see=self.table)
        return [Cell(self.claim), verdict, measured, Cell(self.published), Cell(self.rule)]


@dataclass(frozen=True)
class Headline:
    """What a report opens with: whether the main claim behind one part of the study held."""

    verdict: str
    title: str
    paragraphs: list[str]
    table: str


class Result(NamedTuple):
    """What a study found on one dataset."""

    text: str  # two sentences at most
    small_print: str


@dataclass(frozen=True)
class Findings:
    headlines: list[Headline] = field(default_factory=list)
    judgements: list[Judgement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ClaimsTable(Table):
    headlines: list[Headline] = field(default_factory=list)


def claims_table(parts: Sequence[Findings]) -> ClaimsTable:
    """A section per topic. A claim on which the study has no runs has no row."""
    judgements = [judgement for part in parts for judgement in part.judgements]
    sections = []
    for topic in dict.fromkeys(own.topic for own in judgements):
        rows = [own.cells() for own in judgements if own.topic == topic]
        sections.append(Section(topic, [Panel(["Claim", "Verdict", "Measured", "Published", "Rule"], rows)]))
    sheet = pd.DataFrame(
        [
            (own.topic, own.claim, own.rule, own.published, own.measured, own.verdict + own.scope, own.table)
            for own in judgements
        ],
        columns=["topic", "claim", "rule", "published", "measured", "verdict", "table"],
    )
    notes = list(dict.fromkeys(note for part in parts if part.judgements for note in part.notes))
    return ClaimsTable(
        "The claims that this study can judge",
        sections,
        sheet,
        notes if judgements else ["This study has no runs that bear on any claim."],
        is_prose=True,
        headlines=[headline for part in parts for headline in part.headlines],
    )
