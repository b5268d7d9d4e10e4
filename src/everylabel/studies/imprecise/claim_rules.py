"""The empirical claims of Brust et al., in our words, each with the rule that decides it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from everylabel.studies.imprecise.evidence import Contrast, Evidence, Key
from everylabel.studies.imprecise.runs import levels_in
from everylabel.studies.presentation.verdicts import ALL, ALMOST_ALL, MOST

BASELINES = ("leaves_only", "random_leaf")
SYNTHETIC = ("geometric", "poisson", "relabel")

Level = tuple[str, float]
Case = list[Contrast]  # a case bears a claim out if all its contrasts do


@dataclass(frozen=True)
class Claim:
    table: str  # the one whose runs it rests on
    text: str
    rule: str
    cases: Callable[[Evidence], list[Case]]
    share: float = ALL
    bounds: tuple[float, float] = (0, inf)  # between which each contrast must lie
    is_main: bool = False  # whether the paper's abstract makes it


def _levels(evidence: Evidence, models: Sequence[str] = SYNTHETIC) -> list[list[Level]]:
    """For each model that was run, its levels from the noisiest."""
    return [
        [(model, level) for level in levels] for model, levels in levels_in(evidence.cells).items() if model in models
    ]


def _noisy(evidence: Evidence, models: Sequence[str] = SYNTHETIC) -> list[Level]:
    return [level for levels in _levels(evidence, models) for level in levels]


def _lead(winner: str, rivals: Sequence[str], level: Level, inaccuracy: float = 0, metric: str = "top1") -> Case:
    return [
        {Key(winner, *level, inaccuracy, metric): 1, Key(rival, *level, inaccuracy, metric): -1} for rival in rivals
    ]


def _chillax_leads(inaccuracy: float = 0, metric: str = "top1") -> Callable[[Evidence], list[Case]]:
    return lambda evidence: [_lead("chillax", BASELINES, level, inaccuracy, metric) for level in _noisy(evidence)]


def _minus(first: Case, second: Case) -> Case:
    return [{**first[0], **{key: -weight for key, weight in second[0].items()}}]


def _lead_grows(evidence: Evidence) -> list[Case]:
    ends = [(levels[0], levels[-1]) for levels in _levels(evidence) if len(levels) > 1]
    return [_minus(*(_lead("chillax", ["leaves_only"], level) for level in pair)) for pair in ends]


def _deeper(method: str, level: Level, others: Sequence[Level]) -> Case:
    return [{Key(method, *level, 0, "lca_depth"): 1, Key(method, *other, 0, "lca_depth"): -1} for other in others]


def _baselines_deepen(evidence: Evidence) -> list[Case]:
    pairs = [(method, levels) for method in BASELINES for levels in _levels(evidence)]
    expected = [(method, levels) for method, levels in pairs if (method, levels[0][0]) != ("random_leaf", "relabel")]
    return [_deeper(method, levels[-1], levels[:1]) for method, levels in expected if len(levels) > 1]


def _suffers_more(evidence: Evidence) -> list[Case]:
    levels = [("none", 0.0), *_noisy(evidence)]
    return [_minus(*(_lead("chillax", ["leaves_only"], level, share) for share in (0, 0.1))) for level in levels]


def _relabelled(*shares: float) -> list[Level]:
    return [("relabel", share) for share in shares]


CLAIMS = {
    "Imprecision only (section V-B)": [
        Claim(
            "table2",
            "Without noise, CHILLAX is slightly worse than a softmax.",
            "Leaves only leads CHILLAX by 0 to 3 points.",
            lambda _: [_lead("leaves_only", ["chillax"], ("none", 0))],
            bounds=(0, 3),
        ),
        Claim(
            "table2",
            "With noise, CHILLAX beats both baselines “in almost all cases”.",
            "It leads both in at least 80% of the noisy settings.",
            _chillax_leads(),
            ALMOST_ALL,
            is_main=True,
        ),
        Claim(
            "table2",
            "CHILLAX gains on the baselines as noise grows.",
            "Under each noise model, its lead over leaves only is larger at the noisiest level than at the cleanest.",
            _lead_grows,
        ),
        Claim(
            "table2",
            "Under strong noise, such as Poisson with λ = 1, the gain is “substantial”.",
            "There it leads both baselines by more than 10 points.",
            lambda _: [_lead("chillax", BASELINES, ("poisson", 1))],
            bounds=(10, inf),
        ),
        Claim(
            "table2",
            "Under geometric and Poisson noise, leaves only beats random leaf.",
            "It leads in every such setting.",
            lambda evidence: [_lead("leaves_only", ["random_leaf"], own) for own in _noisy(evidence, SYNTHETIC[:2])],
        ),
        Claim(
            "table2",
            "Under relabelling, choosing a random leaf pays off.",
            "Random leaf leads leaves only in more than half of those settings.",
            lambda evidence: [_lead("random_leaf", ["leaves_only"], own) for own in _noisy(evidence, ["relabel"])],
            MOST,
        ),
    ],
    "The quality of mistakes (section V-C)": [
        Claim(
            "table3",
            "CHILLAX makes the best mistakes “in most cases”.",
            "Its LCA depth exceeds both baselines' in more than half of the noisy settings.",
            _chillax_leads(metric="lca_depth"),
            MOST,
        ),
        Claim(
            "table3",
            "The baselines' mistakes improve with more precise labels, except for random leaf under relabelling.",
            "For every other baseline and model, LCA depth is greater at the cleanest level than at the noisiest.",
            _baselines_deepen,
        ),
        Claim(
            "table3",
            "Under relabelling, random leaf makes better mistakes with more noise.",
            "Its LCA depth is greater at the noisiest level than at the cleanest.",
            lambda evidence: [
                _deeper("random_leaf", own[0], own[-1:]) for own in _levels(evidence, ["relabel"]) if len(own) > 1
            ],
        ),
        Claim(
            "table3",
            "For CHILLAX, the least precise labels “always” give the greatest LCA depth.",
            "Under each noise model, the noisiest level exceeds every other.",
            lambda evidence: [_deeper("chillax", own[0], own[1:]) for own in _levels(evidence) if len(own) > 1],
        ),
    ],
    "Inaccuracy and imprecision (section V-D)": [
        Claim(
            "table4",
            "With 10% wrong labels and no imprecision, a softmax is slightly better than CHILLAX.",
            "Leaves only leads CHILLAX by 0 to 3 points.",
            lambda _: [_lead("leaves_only", ["chillax"], ("none", 0), 0.1)],
            bounds=(0, 3),
        ),
        Claim(
            "table4",
            "With 10% wrong labels, CHILLAX still beats both baselines “in most cases”.",
            "It leads both in more than half of the noisy settings.",
            _chillax_leads(0.1),
            MOST,
        ),
        Claim(
            "table4",
            "Wrong labels hurt CHILLAX “disproportionately”.",
            "It loses more points to them than leaves only does, in more than half of the settings.",
            _suffers_more,
            MOST,
        ),
        Claim(
            "table4",
            "With 1% wrong labels, the behaviour is “similar”.",
            "CHILLAX leads both baselines in more than half of the noisy settings.",
            _chillax_leads(0.01),
            MOST,
        ),
    ],
    "Against HEX (section V-E)": [
        Claim(
            "table5",
            "At 50% and 90% relabelling, CHILLAX beats HEX in top-1 and top-5.",
            "It leads in both metrics at both levels.",
            lambda _: [
                _lead("chillax", ["hex"], own, 0, metric)
                for own in _relabelled(0.5, 0.9)
                for metric in ("top1", "top5")
            ],
            is_main=True,
        ),
        Claim(
            "table5",
            "In top-5, CHILLAX beats HEX “at all noise levels”.",
            "It leads at every level of relabelling.",
            lambda evidence: [_lead("chillax", ["hex"], own, 0, "top5") for own in _noisy(evidence, ["relabel"])],
        ),
        Claim(
            "table5",
            "At 95% and 99% relabelling, HEX beats CHILLAX in top-1.",
            "It leads at both levels.",
            lambda _: [_lead("hex", ["chillax"], own) for own in _relabelled(0.95, 0.99)],
        ),
        Claim(
            "table5",
            "Neither baseline is competitive “in any setting”.",
            "CHILLAX leads both in top-1 at every level of relabelling that has figures.",
            lambda evidence: [_lead("chillax", BASELINES, own) for own in _noisy(evidence, ["relabel"])],
        ),
    ],
}
