import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.dags import dags

from everylabel.common.resources import bundled
from everylabel.metrics.ranking import image_outcomes, score_ranking, weighted_metric
from everylabel.studies.imprecise.claims import Trial, claim_findings, claims_at
from everylabel.studies.imprecise.dataset_runs import Runs
from everylabel.studies.imprecise.evidence import Key, Measured, Published
from everylabel.studies.imprecise.runs import COLUMNS, run_name
from everylabel.studies.imprecise.tables import comparison_headline, table_of_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import as_markdown
from everylabel.studies.presentation.verdicts import claims_table, verdict_of

WITH_FIGURES = {name: claim.table for name, claim in claims_at([]).items() if name != "beats_baselines_at_1"}
LEAD = {Key("chillax", "poisson", 1): 1, Key("leaves_only", "poisson", 1): -1}
ABOUT = About("d", "", "Invented runs", "", "finetune", "", "", [], False, ["table2"])


def runs(**top1):
    rows = [("d", name, "poisson", 1.0, 0.0, *own, 90, 2, 5, 9) for name in top1 for own in enumerate(top1[name])]
    return pd.DataFrame(rows, columns=COLUMNS)


def verdict(name, evidence):
    trial = Trial(name, evidence)
    return verdict_of([outcome for outcome in trial.outcomes if outcome != "not run"], trial.claim.share)


def outcomes_of(frame, images=2000):
    """Each run is right on the first images, as many as its top-1 says."""
    is_wrong = np.arange(images) >= frame.top1.to_numpy()[:, None] * images / 100
    return {run_name(run): np.uint8(2 * row) for run, row in zip(frame.to_dict("records"), is_wrong, strict=True)}


def judged(frame, source="birds100", tables=("table2",)):
    about = replace(ABOUT, source=source, tables=list(tables))
    return claims_table([claim_findings([Runs(frame, about, outcomes_of(frame))])])


@pytest.mark.parametrize(("name", "table"), WITH_FIGURES.items())
def test_the_published_figures_pass_their_rule_and_fail_it_when_turned_upside_down(name, table):
    paper = Published(table)
    assert verdict(name, paper) == "holds"
    paper.figures = {key: (100 - mean, deviation) for key, (mean, deviation) in paper.figures.items()}
    assert verdict(name, paper) == "does not hold"


def test_almost_all_does_not_survive_one_more_lost_setting():
    paper = Published("table2")
    assert Trial("beats_baselines", paper).outcomes.count("holds") == 10
    paper.figures[Key("chillax", "poisson", 4)] = 70, 0.3
    assert verdict("beats_baselines", paper) == "does not hold"


def test_the_template_words_every_claim_and_no_other():
    template = bundled("sentences/imprecise.jinja").read_text()
    worded = template.partition("{% set claims = {")[2].partition("} %}")[0]
    assert re.findall(r'(?m)^  "(\w+)":', worded) == list(claims_at([]))


def test_an_interval_of_published_figures_is_welchs():
    unit = stats.zscore(np.arange(6), ddof=1)
    welch = stats.ttest_ind(42.9 + 0.4 * unit, 26.5 + 0.8 * unit, equal_var=False).confidence_interval()
    mean, margin = Published("table2").estimate(LEAD)
    assert (mean - margin, mean + margin) == pytest.approx(welch)


@pytest.mark.parametrize(
    ("source", "chillax", "expected"),
    [
        ("nabirds", [40, 41, 42], "holds"),
        ("birds100", [40, 41, 42], "holds on proxy data"),
        ("birds100", [25, 41, 30], "inconclusive on proxy data"),
        ("birds100", [22, 23, 24], "does not hold on proxy data"),
    ],
)
def test_the_verdict_follows_the_interval_and_names_proxy_data(source, chillax, expected):
    sheet = judged(runs(chillax=chillax, leaves_only=[20] * 3, random_leaf=[10] * 3), source).sheet
    assert sheet.verdict[sheet.claim.str.contains("substantial")].tolist() == [expected]
    assert not sheet.topic.str.contains("HEX|Flickr").any()


@pytest.mark.parametrize(("hex_top1", "expected"), [([60, 61, 63], "inconclusive"), ([20, 21, 23], "does not hold")])
def test_a_claim_about_two_levels_cannot_hold_on_one_but_can_fail_there(hex_top1, expected):
    frame = runs(chillax=[40, 41, 42], hex=hex_top1).assign(noise="relabel", level=0.99)
    sheet = judged(frame, tables=["table5"]).sheet
    (row,) = sheet[sheet.claim.str.startswith("At 95% and 99%")].itertuples()
    assert row.verdict == f"{expected} on proxy data"
    assert "1 was not run" in row.measured and row.measured.endswith("were not run: Relabel (95%).")


@pytest.mark.parametrize(("chillax", "words"), [([40, 41, 43], "claim holds"), ([12, 13, 14], "claim does not hold")])
def test_the_headline_is_the_verdict_on_the_main_claim(chillax, words):
    (headline,) = judged(runs(chillax=chillax, leaves_only=[20] * 3, random_leaf=[10] * 3)).headlines
    assert words in headline.title
    assert "only in part, at 1 of its 12 settings" in headline.title
    assert judged(runs(marginal=chillax, leaves_only=[20] * 3)).headlines == []


def measured(**hits):
    """From each method's seeds × images of right and wrong."""
    frame = runs(**{name: 100 * np.mean(own, axis=1) for name, own in hits.items()})
    rows = [row for own in hits.values() for row in own]
    outcomes = {run_name(run): np.uint8(2 * ~row) for run, row in zip(frame.to_dict("records"), rows, strict=True)}
    return Measured(Runs(frame, ABOUT, outcomes))


def hits(share, seeds=1, images=400):
    return np.random.default_rng(int(100 * share)).random((seeds, images)) < share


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


@pytest.mark.parametrize(("share", "expected"), [(0.9, "holds"), (0.05, "does not hold")])
def test_one_seed_is_judged_on_the_test_images_and_says_so(share, expected):
    def verdict_with(seeds):
        shares = {"chillax": share, "leaves_only": 0.3, "random_leaf": 0.2}
        evidence = measured(**{name: hits(own, seeds) for name, own in shares.items()})
        findings = claim_findings([replace(evidence.runs, about=replace(ABOUT, source="nabirds"))])
        (judgement,) = (own for own in findings.judgements if "substantial" in own.claim)
        return judgement.verdict + judgement.scope

    assert (verdict_with(1), verdict_with(3)) == (f"{expected}, with one seed", expected)


def test_table2_marks_each_case_of_the_main_claim():
    for share, word in ((0.9, "yes"), (0.31, "open"), (0.05, "no")):
        evidence = measured(chillax=hits(share), leaves_only=hits(0.3), random_leaf=hits(0.2))
        text = as_markdown(table_of_runs("table2", [evidence.runs]))
        assert f"| CHILLAX beats both baselines | {word} |" in text


def test_a_comparison_has_the_paired_interval_of_each_rival():
    mine, weak, strong = hits(0.6), hits(0.3), hits(0.9)
    about = replace(ABOUT, compare={"mine": ["hex", "chillax"]})
    compared = replace(measured(mine=mine, hex=weak, chillax=strong).runs, about=about)
    table = table_of_runs("comparison", [compared])
    gaps, row = 100 * (mine[0].astype(int) - weak[0]), table.sheet.iloc[0]
    assert (row.lead, row.lead_high - row.lead) == pytest.approx((gaps.mean(), 1.96 * stats.sem(gaps)), rel=0.06)
    assert table.sheet.outcome.tolist() == ["ahead", "behind"]
    headline = comparison_headline(compared, "mine")
    assert "mine is clearly ahead of HEX and CHILLAX in 0 of 1 setting" in headline.title


@given(dags(), st.integers(0, 100))
def test_outcomes_give_the_metrics_of_any_resample(tree, seed):
    rng = np.random.default_rng(seed)
    ranking = np.array([rng.permutation(len(tree.leaves))[:5] for _ in range(20)])
    truth, drawn = rng.choice(tree.leaf_nodes, 20), rng.integers(20, size=20)
    outcomes, weights = image_outcomes(tree, ranking, truth)[:, None], np.bincount(drawn, minlength=20)
    for metric, value in score_ranking(tree, ranking[drawn], truth[drawn]).items():
        found = weighted_metric(outcomes, metric, weights).item()
        assert found == pytest.approx(np.nan if value is None else value, abs=1e-4, nan_ok=True)
