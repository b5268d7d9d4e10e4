"""What a report says of invented runs, whose winners are known."""

import pandas as pd
import pytest
from scipy import stats

from everylabel.studies.budget.priced import priced_findings, priced_opening, priced_table
from everylabel.studies.budget.settings import PricedGrid, PricedSettings
from everylabel.studies.budget.votes import TEST_METRICS, budget_findings, budget_opening
from everylabel.studies.imprecise.dataset_runs import Runs
from everylabel.studies.imprecise.part import opening
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.verdicts import compare

ABOUT = About("d", "", "Invented runs", "", "frozen", "a backbone", "few images", [], False)


def test_a_strategy_must_clearly_beat_every_rival_and_is_compared_with_the_best():
    scores = pd.DataFrame({"ours": [10, 12, 11], "near": [9, 10.9, 10.1], "erratic": [0, 13, 2]})
    outcome, rival, lead = compare(scores, "ours")
    assert (outcome, rival) == ("inconclusive", "near")
    assert lead.mean + lead.margin == pytest.approx(stats.ttest_rel(scores.ours, scores.near).confidence_interval()[1])
    assert compare(scores.drop(columns="erratic"), "ours").outcome == "holds"
    assert compare(scores.iloc[[0, 0, 0]], "ours").outcome == "inconclusive"  # one result, three times


def budget_runs(ceiling_kl):
    """By strategy, the accuracy of its labels at the budgets 1 and 5, and its test KL."""
    figures = {"active": (86, 98, 0.40), "activelab": (85, 99, 0.45), "smoothing": (19, 90, 0.60)}
    rows = [
        (name, budget, 1, seed, right + seed / 100, kl + seed / 1000)
        for name, (*accuracies, kl) in figures.items()
        for budget, right in zip((1, 5), accuracies, strict=True)
        for seed in range(3)
    ]
    rows.append(("all_votes", None, 1, 0, 100, ceiling_kl))
    runs = pd.DataFrame(rows, columns=["strategy", "budget", "slice", "seed", "label_accuracy", "test_kl"])
    return runs.assign(label_kl=runs.test_kl, **dict.fromkeys(set(TEST_METRICS) - {"test_kl"}, 80.0))


def test_a_budget_report_names_the_best_rival_where_it_wins_and_a_beaten_ceiling():
    text = " ".join(budget_opening(budget_runs(ceiling_kl=0.42), ABOUT))
    assert "86.0% of its labels are right, against 85.0% for the best rival there, ActiveLab" in text
    assert "With 5 annotations per image, a rival's labels are more often right." in text
    assert "is beaten in test KL by Active (ours)" in text
    assert "beaten" not in budget_opening(budget_runs(ceiling_kl=0.3), ABOUT).small_print
    verdicts = {own.claim: own.verdict for own in budget_findings(budget_runs(0.3), ABOUT).judgements}
    assert verdicts["Active (ours) delivers the most accurate labels."] == "does not hold"
    assert verdicts["Active (ours) gives the fixed model the lowest test KL."] == "holds"


@pytest.mark.parametrize(
    ("ours", "rival", "expected"), [(99, 80, "holds"), (80, 99, "does not hold"), (80, 85, "inconclusive")]
)
def test_a_priced_strategy_that_misses_the_target_is_never_the_cheapest(ours, rival, expected):
    grid = PricedGrid(strategies=["coverage", "all_coarse"], costs=[10, 100], coarse_prices=[0.5], target=90)
    rows = [
        (name, 0.5, seed, cost, top1 - seed / 10)
        for name, final in (("coverage", ours), ("all_coarse", rival))
        for cost, top1 in ((10, 50), (100, final))
        for seed in grid.seeds
    ]
    runs = pd.DataFrame(rows, columns=["strategy", "coarse_price", "seed", "cost", "top1"])
    assert priced_findings(runs, ABOUT, grid).headlines[0].verdict == expected


def test_the_opening_counts_as_best_what_the_table_prints_in_bold_in_two_sentences():
    top1 = {1: (80, 70), 2: (85, 84), 3: (90.01, 90.04), 4: (91, 93)}  # by level, of refine and of marginal
    rows = [
        (method, "poisson", level, 0, 0, value, 10 * level)
        for level, values in top1.items()
        for method, value in zip(("refine", "marginal"), values, strict=True)
    ]
    runs = pd.DataFrame(rows, columns=["method", "noise", "level", "inaccuracy", "seed", "top1", "precise_share"])
    assert opening(Runs(runs, ABOUT, {})).text == (
        "On Invented runs, Refine has the best mean top-1 accuracy in 3 of 4 settings (1 of them shared). In the "
        "setting “Poisson, λ = 1”, where 10% of the training labels name a leaf, top-1 accuracy is 80.0% for Refine, "
        "ahead of 70.0% for Marginal."
    )


def test_a_target_that_is_met_at_the_first_cost_gives_only_a_bound_and_ranks_nothing():
    grid = PricedGrid(strategies=["coverage", "all_coarse"], costs=[25, 100], coarse_prices=[0.5], target=90)
    rows = [(name, 0.5, seed, cost, 92 + seed) for name, _, seed, cost in grid.runs()]
    runs = pd.DataFrame(rows, columns=["strategy", "coarse_price", "seed", "cost", "top1"])
    costs = [row[-1] for row in priced_table(runs, ABOUT, grid).sections[0].panels[0].rows]
    assert [(cell.text, cell.is_best) for cell in costs] == [("≤ 25", False)] * 2
    assert priced_findings(runs, ABOUT, grid).headlines[0].verdict == "inconclusive"
    assert "does not rank them" in priced_opening(runs, ABOUT, grid).text


def test_a_priced_strategy_takes_a_title_and_options():
    entries = [{"use": "uncertainty", "options": {"measure": "entropy"}}, {"use": "mine:first", "title": "Mine"}]
    grid = PricedGrid(strategies=["uncertainty", *entries])
    assert {name: grid.title_of(name) for name in grid.competitors()} == {
        "uncertainty": "Uncertainty sampling",
        "uncertainty_measure_entropy": "Uncertainty sampling, measure = entropy",
        "mine:first": "Mine",
    }
    assert grid.prices_of("uncertainty_measure_entropy") == [0]
    assert PricedSettings(datasets=["digits"], strategies=entries).own_code() == ["mine:first"]
    assert PricedGrid.model_validate_json(grid.model_dump_json()) == grid  # as a job gets it
