import numpy as np
import pandas as pd
import pytest
from scipy import stats

from everylabel.reporting.about import About
from everylabel.reporting.imprecise.claim_rules import CLAIMS
from everylabel.reporting.imprecise.claims import claims_table, judge, published_evidence
from everylabel.reporting.imprecise.evidence import Key, Measured
from everylabel.reporting.imprecise.published import published_results
from everylabel.reporting.imprecise.runs import COLUMNS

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
