"""From 95% intervals to the verdict on a claim, whichever kind of study judges it, and the table of all claims."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.presentation.wording import signed

HOLDS, FAILS, OPEN, NOT_RUN = "holds", "does not hold", "inconclusive", "not run"
ALL, ALMOST_ALL, MOST = 1.0, 0.8, 0.5001  # the share of cases that must bear a claim out
ROUNDING = 1e-9


def t_factor(freedom: float) -> float:
    """By how many standard errors the interval reaches to each side, by Student's t."""
    return float(stdtrit(freedom, 0.975))


def half_interval(values: pd.Series) -> float:
    """Half the interval of the mean, ignoring NaN. It is NaN for fewer than two."""
    return t_factor(values.count() - 1) * values.sem() if values.count() > 1 else nan


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # half of a 95% interval; None from a single run

    def with_interval(self) -> tuple[float, float, float]:
        """The mean, and the two ends of its interval."""
        return self.mean, self.mean - (self.margin or 0), self.mean + (self.margin or 0)

    def outcome(self, bounds: tuple[float, float] = (0, inf)) -> str:
        """Whether the interval lies between the bounds, wholly outside them, or across one."""
        _, low, high = self.with_interval()
        if bounds[0] + ROUNDING < low and high <= bounds[1] + ROUNDING:
            return HOLDS
        return FAILS if high <= bounds[0] + ROUNDING or low > bounds[1] + ROUNDING else OPEN

    def text(self, decimals: int) -> str:
        if self.margin is None:
            return f"{signed(self.mean, decimals)} (no interval)"
        mean, low, high = (signed(value, decimals) for value in self.with_interval())
        return f"{mean} [{low}, {high}]"


class Comparison(NamedTuple):
    outcome: str  # whether it clearly beats every rival
    best_rival: str
    lead: Estimate  # over that rival


def compare(scores: pd.DataFrame, contender: str) -> Comparison | None:
    """The contender against its rivals, if it has any. `scores` are repeats × strategies, and more is better."""
    leads = {}
    for rival in scores.columns.drop(contender):
        pairs = scores[[contender, rival]].dropna()
        if not pairs.empty:
            distinct = pairs.drop_duplicates()  # seeds that gave the very same result are one repeat
            gaps = distinct[contender] - distinct[rival]
            margin = half_interval(gaps) if len(gaps) > 1 else None
            leads[rival] = Estimate((pairs[contender] - pairs[rival]).mean(), margin)
    if not leads:
        return None
    best_rival = min(leads, key=lambda rival: leads[rival].mean)
    outcome = worst_of(OPEN if lead.margin is None else lead.outcome() for lead in leads.values())
    return Comparison(outcome, best_rival, leads[best_rival])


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
