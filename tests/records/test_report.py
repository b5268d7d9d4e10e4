"""Today's report and outcomes, made from the sample's predictions."""

import re
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.project import REPOSITORY

from everylabel.common.files import read_json, write_json
from everylabel.studies.budget.votes import leaderboard
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.table import as_markdown, write_table
from everylabel.studies.records.results import Results
from everylabel.studies.records.verify import verify_record
from everylabel.training.predictions import read_runs, write_runs

SAMPLE = Path(__file__).with_name("first_release") / "record"


def step(name, **options):
    runpy.run_path(REPOSITORY / "scripts" / f"{name}.py")["main"](**options)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """One run of chillax has diverged, and one of random_leaf always names the same leaf."""
    folder = shutil.copytree(SAMPLE, tmp_path_factory.mktemp("study") / "results")
    manifest, data = Results.read(folder), folder / "data" / "pets"
    for method, facts in (("chillax", {"failure": "diverged"}), ("random_leaf", {})):
        runs = read_runs(path := folder / "predictions" / "pets" / method / "seed0" / "frozen.npz")
        runs[0].facts.update(facts)
        runs[0].ranking[:] = [0, 1, 2]
        write_runs(path, runs)
    stored, metrics = (sorted(folder.glob(f"{kind}/pets/*/*/*")) for kind in ("predictions", "metrics"))
    for path in stored:  # the first release kept no confidences
        write_runs(path, [replace(run, confidence=np.full(len(run.ranking), 0.9)) for run in read_runs(path)])
    step(
        "evaluate", predictions=stored, hierarchy=data / "hierarchy.json", labels=data / "test_labels.npy", out=metrics
    )
    step("runs", metrics=metrics, out=folder / "runs.csv")
    for table in manifest.contents["datasets"]["pets"]["tables"]:
        out = folder / "tables" / f"{table}.csv"
        step("table", metrics=metrics, about=[data / "about.json"], predictions=stored, out=out)
    _, flickr, budget = manifest.parts
    for name, table in (budget.tables() | flickr.tables()).items():
        write_table(table, folder / "tables", name)
    step("metrics_table", runs=folder / "runs.csv", about=[data / "about.json"], out=folder / "tables" / "metrics.csv")
    write_json(folder / "rules.json", manifest.rules)
    manifest.study["budget"]["datasets"]["bugs"]["show_images"] = False
    given = {key: getattr(manifest, key) for key in ("study", "command", "figures")}
    files = {"rules": folder / "rules.json", "template": REPOSITORY / "workflow" / "report" / "report.html"}
    contents = manifest.contents | {"is_excerpt": False, "has_outcomes": True}
    given |= {"study_files": {}, "module_names": [], "modules": []}
    step("report", **given, **files, contents=contents, out=folder / "report.html")
    return folder


def test_the_report_opens_with_the_result_and_verifies(results):
    page, runs = (results / "report.html").read_text(), pd.read_csv(results / "runs.csv")
    top = page[: page.index('id="part-1"')]
    noisy = runs.query("method == 'leaves_only' and noise == 'relabel'")
    assert f"{noisy.top1.mean():.1f}% for Leaves only" in top
    assert (top.count("<img"), page.count('data-figure="accuracy"')) == (1, 1)
    assert page.index("main claim") < page.index("NABirds") < page.index('id="result"') < page.index('id="claims"')
    assert verify_record(results).differences == []
    assert read_json(results / "manifest.json")["version"] == 4


def test_every_claim_has_runs_and_links_a_table_on_the_page(results):
    page, claims = (results / "report.html").read_text(), pd.read_csv(results / "tables" / "claims.csv")
    assert not claims.verdict.str.contains("not run").any()
    assert page.count("See the table.</a>") == len(claims) > 0
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r' id="([^"]+)"', page))


def test_the_report_gives_each_dataset_its_own_reason_for_having_no_images(results):
    patches, votes = (
        (results / "report.html").read_text().split("<dt>Generated patches")[1].split("<dt>Simulated votes")
    )
    assert "its terms are not known to allow it" in patches
    assert "the study turns them off" in votes


def test_failed_runs_are_listed_and_marked_and_a_diverged_one_leaves_the_mean(results):
    page = (results / "report.html").read_text()
    assert "pets chillax relabel_0.9_inaccuracy_0 seed 0 diverged." in page
    assert "pets random_leaf relabel_0.9_inaccuracy_0 seed 0 stayed at chance." in page
    sound = pd.read_csv(results / "runs.csv").query("method == 'chillax' and noise == 'relabel' and seed == 1")
    table = (results / "tables" / "table2.md").read_text().replace("*", "")
    assert f"| CHILLAX | {sound.top1.item():.1f} § |" in table
    assert "| CHILLAX | 100.0 |" in table  # two seeds, and one result


@pytest.mark.parametrize(
    ("kind", "words"), [("outcomes", ""), ("opening", "best mean top-1"), ("opening", "main claim")]
)
def test_changed_outcomes_or_a_changed_opening_are_refused(results, tmp_path, kind, words):
    record = shutil.copytree(results, tmp_path / "record")
    if kind == "outcomes":
        stored = dict(np.load(path := record / "metrics" / "pets" / "outcomes.npz"))
        np.savez(path, **stored | {"outcomes": stored["outcomes"][::-1]})  # the same metrics, other pairs
    else:
        (record / "report.html").write_text((record / "report.html").read_text().replace(words, "other words"))
    assert [text for text in verify_record(record).differences if kind in text and "checksum" not in text]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("tables/claims.md", "inconclusive", "holds"), ("tables/table2-tabular.tex", "100.0", "99.0")],
)
def test_a_changed_verdict_or_bare_tabular_is_refused(results, tmp_path, name, old, new):
    record = shutil.copytree(results, tmp_path / "record")
    (record / name).write_text((record / name).read_text().replace(old, new, 1))
    assert [text for text in verify_record(record).differences if text.startswith(f"{name}, line")]


def test_a_further_metric_is_shown_and_a_change_to_it_is_found_by_the_predictions(results, tmp_path):
    record = shutil.copytree(results, tmp_path / "record")
    assert "Macro top-1" in (record / "report.html").read_text()
    pd.read_csv(record / "runs.csv").assign(hierarchical_f1=12.5).to_csv(record / "runs.csv", index=False)
    assert "hierarchical_f1 is 12.5, but the predictions give" in " ".join(verify_record(record).differences)


def test_the_ceilings_identical_seeds_are_no_replicates():
    runs, about = read_runs_csv(SAMPLE / "budget_runs.csv"), About.read(SAMPLE / "data" / "bugs" / "about.json")
    sheet = leaderboard(runs, about).sheet.set_index("strategy")
    by_slice = runs.query("strategy == 'all_votes' and seed == 0").test_kl
    assert (sheet.runs["all_votes"], set(sheet.runs["smoothing"])) == (2, {4})
    assert sheet.test_kl_ci95["all_votes"] == pytest.approx(12.706 * by_slice.sem(), rel=1e-3)


def test_a_diverged_fixed_model_is_marked_and_has_no_score():
    runs, about = read_runs_csv(SAMPLE / "budget_runs.csv"), About.read(SAMPLE / "data" / "bugs" / "about.json")
    runs.loc[runs.eval("strategy == 'smoothing' and budget == 2"), "failure"] = "diverged"
    rows = [row for row in as_markdown(leaderboard(runs, about)).splitlines() if "Smoothing §" in row]
    assert [row.endswith("| – |") for row in rows[:4]] == [False, False, True, True]
