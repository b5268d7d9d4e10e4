"""Claims with their verdicts, whichever part of a study judged them, and the table that lists them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from everylabel.studies.presentation.table import Cell, Panel, Section, Table

HOLDS, FAILS, OPEN, NOT_RUN = "holds", "does not hold", "inconclusive", "not run"
ALL, ALMOST_ALL, MOST = 1.0, 0.8, 0.5001  # the share of cases that must bear a claim out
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


class Judgement(NamedTuple):
    """A row of the table of claims. A macro gives the fields from `topic` on."""

    verdict: str
    scope: str  # follows the verdict, as in "holds on proxy data"
    table: str  # the file stem of the table that it rests on
    topic: str
    claim: str
    rule: str
    published: str
    measured: str


class Headline:
    """What a report opens with: whether the main claim behind one part of the study held."""

    def __init__(self, verdict: str, table: str, title: str, *paragraphs: str):
        self.verdict, self.table, self.title, self.paragraphs = verdict, table, title, paragraphs


class Result(NamedTuple):
    """What a study found on one dataset."""

    text: str  # two sentences at most
    small_print: str = ""


class Findings(NamedTuple):
    headlines: Sequence[Headline] = ()
    judgements: Sequence[Judgement] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class ClaimsTable(Table):
    headlines: Sequence[Headline] = ()


def claims_table(parts: Sequence[Findings]) -> ClaimsTable:
    """A section per topic. A claim on which the study has no runs has no row."""
    judgements = [own._replace(verdict=own.verdict + own.scope) for part in parts for own in part.judgements]
    rows = defaultdict(list)
    for own in judgements:
        measured = Cell(own.measured, see=own.table)
        rows[own.topic].append([Cell(own.claim), Cell(own.verdict), measured, Cell(own.published), Cell(own.rule)])
    header = ["Claim", "Verdict", "Measured", "Published", "Rule"]
    columns = ["topic", "claim", "rule", "published", "measured", "verdict", "table"]
    notes = list(dict.fromkeys(note for part in parts if part.judgements for note in part.notes))
    return ClaimsTable(
        "The claims that this study can judge",
        [Section(topic, [Panel(header, own)]) for topic, own in rows.items()],
        pd.DataFrame(judgements, columns=Judgement._fields)[columns],
        notes if judgements else ["This study has no runs that bear on any claim."],
        is_prose=True,
        headlines=[headline for part in parts for headline in part.headlines],
    )
