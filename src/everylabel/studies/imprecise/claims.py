"""The empirical claims of Brust et al., each with the rule that decides it, judged by their figures and by ours.

The template imprecise.jinja words each claim and its rule, under the same name.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from math import inf
from typing import NamedTuple

from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.dataset_runs import Level, Runs, level_title, model_title
from everylabel.studies.imprecise.evidence import Contrast, Key, Measured, Published
from everylabel.studies.presentation.verdicts import (
    ALL,
    ALMOST_ALL,
    HOLDS,
    MOST,
    NOT_RUN,
    OPEN,
    Findings,
    Headline,
    Judgement,
    verdict_of,
    worst_of,
)

BASELINES = ("leaves_only", "random_leaf")
SYNTHETIC = ("geometric", "poisson", "relabel")  # the paper's noise models
MAIN_CLAIMS = ("beats_baselines", "beats_hex")  # those that the paper's abstract makes

Case = list[Contrast]  # a case bears a claim out if all its contrasts do


class Claim(NamedTuple):
    table: str  # the one whose runs it rests on
    cases: list[Case]
    share: float = ALL  # of the cases that must bear it out
    bounds: tuple[float, float] = (0, inf)  # between which each contrast must lie


def claims_at(levels: Sequence[Level]) -> dict[str, Claim]:
    """The claims by name, with the cases that these levels give. Each model's go from the noisiest to the cleanest."""
    geometric, poisson, relabel = ([own for own in levels if own[0] == model] for model in SYNTHETIC)
    clean, noisy = ("none", 0.0), geometric + poisson + relabel
    ranges = [own for own in (geometric, poisson, relabel) if len(own) > 1]
    light, heavy = [("relabel", 0.5), ("relabel", 0.9)], [("relabel", 0.95), ("relabel", 0.99)]

    growth = [_minus(*_leads("chillax", ["leaves_only"], [own[0], own[-1]])) for own in ranges]
    deepening = [_deeper("leaves_only", own[-1], own[:1]) for own in ranges]
    deepening += [_deeper("random_leaf", own[-1], own[:1]) for own in ranges if own is not relabel]
    reversal = [_deeper("random_leaf", own[0], own[-1:]) for own in ranges if own is relabel]
    leads = (_leads("chillax", ["leaves_only"], [clean, *noisy], inaccuracy) for inaccuracy in (0, 0.1))
    lead_lost_to_wrong_labels = list(map(_minus, *leads))
    top1_and_top5 = _leads("chillax", ["hex"], light) + _leads("chillax", ["hex"], light, metric="top5")
    return {
        "softmax_leads": Claim("table2", _leads("leaves_only", ["chillax"], [clean]), bounds=(0, 3)),
        "beats_baselines": Claim("table2", _leads("chillax", BASELINES, noisy), ALMOST_ALL),
        "lead_grows": Claim("table2", growth),
        "substantial_lead": Claim("table2", _leads("chillax", BASELINES, [("poisson", 1)]), bounds=(10, inf)),
        "dropping_pays": Claim("table2", _leads("leaves_only", ["random_leaf"], geometric + poisson)),
        "guessing_pays": Claim("table2", _leads("random_leaf", ["leaves_only"], relabel), MOST),
        "best_mistakes": Claim("table3", _leads("chillax", BASELINES, noisy, metric="lca_depth"), MOST),
        "baselines_deepen": Claim("table3", deepening),
        "random_leaf_reverses": Claim("table3", reversal),
        "noisiest_is_deepest": Claim("table3", [_deeper("chillax", own[0], own[1:]) for own in ranges]),
        "softmax_leads_at_10": Claim("table4", _leads("leaves_only", ["chillax"], [clean], 0.1), bounds=(0, 3)),
        "beats_baselines_at_10": Claim("table4", _leads("chillax", BASELINES, noisy, 0.1), MOST),
        "suffers_more": Claim("table4", lead_lost_to_wrong_labels, MOST),
        "beats_baselines_at_1": Claim("table4", _leads("chillax", BASELINES, noisy, 0.01), MOST),
        "beats_hex": Claim("table5", top1_and_top5),
        "beats_hex_in_top5": Claim("table5", _leads("chillax", ["hex"], relabel, metric="top5")),
        "hex_leads": Claim("table5", _leads("hex", ["chillax"], heavy)),
        "baselines_lag": Claim("table5", _leads("chillax", BASELINES, relabel)),
    }


def _leads(
    winner: str, rivals: Sequence[str], levels: Sequence[Level], inaccuracy: float = 0, metric: str = "top1"
) -> list[Case]:
    """A case per level: the winner's lead over each rival."""
    return [
        [{Key(winner, *level, inaccuracy, metric): 1, Key(rival, *level, inaccuracy, metric): -1} for rival in rivals]
        for level in levels
    ]


def _minus(first: Case, second: Case) -> Case:
    """The difference of two leads, each over one rival."""
    return [{**first[0], **{key: -weight for key, weight in second[0].items()}}]


def _deeper(method: str, level: Level, others: Sequence[Level]) -> Case:
    """By how much a method's mistakes lie deeper at one level than at each of the others."""
    return [{Key(method, *level, 0, "lca_depth"): 1, Key(method, *other, 0, "lca_depth"): -1} for other in others]


class Trial:
    """One claim, tried case by case on our runs or on the paper's figures."""

    def __init__(self, name: str, evidence: Measured | Published):
        self.name, self.evidence, self.claim = name, evidence, claims_at(evidence.levels)[name]
        self.narrowest: list[Contrast] = []  # the least lead of each case that ran
        self.outcomes = list(map(self._try, self.claim.cases))

    def _try(self, case: Case) -> str:
        estimates = [estimate for contrast in case if (estimate := self.evidence.estimate(contrast))]
        if len(estimates) < len(case):
            return NOT_RUN
        self.narrowest.append(case[estimates.index(min(estimates, key=lambda own: own.mean))])
        return worst_of(own.outcome(self.claim.bounds) for own in estimates)

    def levels(self) -> list[Level]:
        """The levels that the cases compare, in their order."""
        keys = (key for case in self.claim.cases for contrast in case for key in contrast)
        return list(dict.fromkeys((key.noise, key.level) for key in keys))

    def mean_difference(self) -> str:
        """The mean of the narrowest leads with its interval; empty if no seed has them all."""
        average: dict[Key, float] = defaultdict(float)
        for contrast in self.narrowest:
            for key, weight in contrast.items():
                average[key] += weight / len(self.narrowest)
        estimate = self.evidence.estimate(average)
        return estimate.text(2 if self.claim.table == "table3" else 1) if estimate else ""


def claim_findings(datasets: Sequence[Runs]) -> Findings:
    """A judgement per claim and dataset that bears on it, and a headline per dataset that bears on a main claim."""
    judgements, headlines = [], {}
    for (name, claim), measured in product(claims_at([]).items(), map(Measured, datasets)):
        about = measured.runs.about
        if claim.table not in about.tables or not (ours := Trial(name, measured)).narrowest:
            continue
        paper = Published(claim.table)
        theirs = Trial(name, paper)
        left_out = defaultdict(list)  # the titles of the paper's levels that the study has not run
        for level in sorted(set(theirs.levels()) - set(measured.levels)):
            left_out[model_title(level[0])].append(level_title(level))
        # With one seed, an interval covers only the choice of test images, and not the luck of training.
        has_one_seed = any(len(measured.by_seed(contrast)) == 1 for contrast in ours.narrowest)
        is_proxy = about.source != paper.dataset or about.regime == "frozen"
        verdict = verdict_of(ours.outcomes, claim.share)
        scope = " on proxy data" if about.source != paper.dataset else " with frozen features" if is_proxy else ""
        if left_out and verdict == HOLDS:
            scope += ", at the levels that ran"
        if has_one_seed:
            scope += ", with one seed"
        texts = sentences.each("claim", about, ours, theirs, left_out)
        judgements.append(Judgement(verdict, scope, claim.table, *texts))
        if name in MAIN_CLAIMS and about.dataset not in headlines:
            texts = sentences.each("headline", about, judgements[-1], has_one_seed, is_proxy, theirs.levels(), left_out)
            headlines[about.dataset] = Headline(OPEN if left_out else verdict, claim.table, *texts)
    notes = sentences.each("claim_notes") + [text for runs in datasets for text in runs.about.small_print]
    return Findings(list(headlines.values()), judgements, notes)
