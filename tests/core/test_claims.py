import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.dags import dags

from everylabel.metrics.outcomes import image_outcomes, weighted_metric
from everylabel.metrics.ranking import score_ranking
from everylabel.reporting.about import About
from everylabel.reporting.imprecise.claim_rules import CLAIMS
from everylabel.reporting.imprecise.claims import claims_table, judge, published_evidence
from everylabel.reporting.imprecise.evidence import Key, Measured
from everylabel.reporting.imprecise.published import published_results
from everylabel.reporting.imprecise.runs import COLUMNS, run_name

WITH_FIGURES = [claim for claims in CLAIMS.values() for claim in claims if "1% wrong" not in claim.text]
LEAD = {Key("chillax", "poisson", 1): 1, Key("leaves_only", "poisson", 1): -1}


def runs(**top1):
    rows = [("d", name, "poisson", 1.0, 0.0, *own, 90, 2, 5, 9) for name in top1 for own in enumerate(top1[name])]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize("claim", WITH_FIGURES, ids=lambda claim: claim.text[:50])
def test_the_published_figures_pass_their_rule_and_fail_it_when_turned_upside_down(claim):
    assert judge(claim, published_evidence(claim.table)).verdict == "holds"
    altered = published_results().assign(mean=lambda results: 100 - results["mean"])
    assert judge(claim, published_evidence(claim.table, altered)).verdict == "does not hold"


def test_almost_all_does_not_survive_one_more_lost_setting():
    claim, altered = next(claim for claim in WITH_FIGURES if "almost all" in claim.text), published_results().copy()
    altered.loc[altered.eval("table == 'II' and method == 'chillax' and noise == 'poisson' and level == 4"), "mean"] = (
        70
    )
    assert judge(claim, published_evidence("table2")).figures.startswith("10 of 12")
    assert judge(claim, published_evidence("table2", altered)).verdict == "does not hold"


def test_intervals_equal_scipys():
    chillax, baseline = [50, 53, 49, 55], [30, 35, 27, 31]
    mean, margin = Measured(runs(chillax=chillax, leaves_only=baseline)).estimate(LEAD)
    assert (mean - margin, mean + margin) == pytest.approx(stats.ttest_rel(chillax, baseline).confidence_interval())
    unit = stats.zscore(np.arange(6), ddof=1)
    welch = stats.ttest_ind(42.9 + 0.4 * unit, 26.5 + 0.8 * unit, equal_var=False).confidence_interval()
    mean, margin = published_evidence("table2").estimate(LEAD)
    assert (mean - margin, mean + margin) == pytest.approx(welch)


@pytest.mark.parametrize(
    ("source", "chillax", "verdict"),
    [
        ("nabirds", [40, 41, 42], "holds"),
        ("birds100", [40, 41, 42], "holds on proxy data"),
        ("birds100", [25, 41, 30], "inconclusive on proxy data"),
        ("birds100", [22, 23, 24], "does not hold on proxy data"),
    ],
)
def test_the_verdict_follows_the_interval_and_names_proxy_data(source, chillax, verdict):
    about = About("d", source, "Invented runs", "", "finetune", "", "", [], False, ["table2"])
    sheet = claims_table(runs(chillax=chillax, leaves_only=[20] * 3, random_leaf=[10] * 3), [about], []).sheet
    assert sheet.verdict[sheet.claim.str.contains("substantial")].tolist() == [verdict]
    assert set(sheet.verdict[sheet.topic.str.contains("HEX|Flickr")]) == {"not run"}


def measured(**hits):
    """From each method's seeds × images of right and wrong."""
    frame = runs(**{name: 100 * np.mean(own, axis=1) for name, own in hits.items()})
    rows = [row for own in hits.values() for row in own]
    outcomes = {run_name(run): np.uint8(2 * ~row) for run, row in zip(frame.to_dict("records"), rows, strict=True)}
    return Measured(frame, outcomes)


def hits(share, seeds=1, images=400):
    return np.random.default_rng(int(100 * share)).random((seeds, images)) < share


SUBSTANTIAL = next(claim for claim in WITH_FIGURES if "substantial" in claim.text)


def test_identical_seeds_count_once_and_leave_the_paired_error_of_the_test_set():
    baseline = hits(0.6)
    chillax = baseline | hits(0.1)
    paired_error = 100 * stats.sem(chillax[0] & ~baseline[0])
    for seeds in (2, 6):
        estimate = measured(chillax=chillax.repeat(seeds, 0), leaves_only=baseline.repeat(seeds, 0)).estimate(LEAD)
        assert estimate.margin == pytest.approx(1.96 * paired_error, rel=0.06)


def test_an_interval_is_wider_than_either_of_its_parts():
    chillax, baseline = hits(0.7, 4), hits(0.6, 4)
    gaps = 100 * (chillax.astype(int) - baseline)
    parts = stats.t.ppf(0.975, 3) * stats.sem(gaps.mean(axis=1)), 1.96 * stats.sem(gaps.mean(axis=0))
    margin = measured(chillax=chillax, leaves_only=baseline).estimate(LEAD).margin
    assert margin == pytest.approx(np.hypot(*parts), rel=0.04)


@pytest.mark.parametrize(("share", "verdict"), [(0.9, "holds"), (0.05, "does not hold")])
def test_one_seed_gives_no_firm_verdict_however_clear(share, verdict):
    def finding(seeds):
        shares = {"chillax": share, "leaves_only": 0.3, "random_leaf": 0.2}
        return judge(SUBSTANTIAL, measured(**{name: hits(own, seeds) for name, own in shares.items()}))

    assert (finding(1).verdict, finding(3).verdict) == ("inconclusive", verdict)
    assert finding(1).figures.endswith("], one seed")


def test_without_outcomes_seeds_that_agree_give_no_verdict():
    agreeing = Measured(runs(chillax=[40] * 3, leaves_only=[20] * 3, random_leaf=[10] * 3))
    assert judge(SUBSTANTIAL, agreeing).verdict == "inconclusive"


@given(dags(), st.integers(0, 100))
def test_outcomes_give_the_metrics_of_any_resample(tree, seed):
    rng = np.random.default_rng(seed)
    ranking = np.array([rng.permutation(len(tree.leaves))[:5] for _ in range(20)])
    truth, drawn = rng.choice(tree.leaf_nodes, 20), rng.integers(20, size=20)
    outcomes, weights = image_outcomes(tree, ranking, truth)[:, None], np.bincount(drawn, minlength=20)
    for metric, value in score_ranking(tree, ranking[drawn], truth[drawn]).items():
        found = weighted_metric(outcomes, metric, weights).item()
        assert found == pytest.approx(np.nan if value is None else value, abs=1e-4, nan_ok=True)
