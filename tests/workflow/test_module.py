"""Another workflow imports this one as a module, and compares a method of its own."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
import yaml
from support.generated import write_table
from support.project import REPOSITORY, SNAKEMAKE

from everylabel.studies.records.verify import verify_record

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("module")]

MANUAL = (REPOSITORY / "config" / "README.md").read_text()
# Each leaf is an only child, so a label at its parent still tells all, except to `leaves_only`.
EDGES = [edge for leaf in ("cat", "dog", "car") for edge in ((leaf, f"{leaf}s"), (f"{leaf}s", "thing"))]
STUDY = {
    "name": "mine",
    "methods": {"mine": {"use": "my_methods:Smoothed", "sweep": {"smoothing": [0.05, 0.2]}}, "leaves_only": None},
    "compare": {"mine": ["leaves_only"]},
    "noise": {"relabel": [1]},
}


def example(containing):
    return next(block for block in re.findall(r"```\w*\n(.*?)```", MANUAL, re.DOTALL) if containing in block)


@pytest.fixture(scope="module")
def importer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("importer")
    study = STUDY | {
        "datasets": {"pets": {"path": str(write_table(folder / "pets", count=120, features=True, edges=EDGES))}}
    }
    (folder / "config.yaml").write_text(yaml.safe_dump({"everylabel": study, "their_key": 1}, sort_keys=False))
    (folder / "my_methods.py").write_text(example("class Smoothed"))
    (folder / "Snakefile").write_text(
        example("module everylabel") + '\nassert config["everylabel"]["name"] == "mine"\n'
    )
    if shutil.which("git"):
        commit = "git init -q && git add . && git -c user.name=x -c user.email=x@example.org commit -qm Start"
        subprocess.run(commit, shell=True, cwd=folder, check=True)
    done = subprocess.run([SNAKEMAKE, "everylabel_record", "--cores", "1"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    assert "pets: 4 runs, frozen" in done.stderr  # the plan knows its rules under their new names
    return folder


def test_the_report_opens_with_the_comparison_and_only_the_sweeps_winner_is_tested(importer):
    record = importer / "results" / "mine" / "record"
    leads = pd.read_csv(record / "tables" / "comparison.csv", index_col="noise")
    assert leads.outcome.to_dict() == {"relabel": "ahead", "none": "undecided"}
    page = (record / "report.html").read_text()
    assert re.search("<h2>(.*?)</h2>", page)[1] == "On pets, mine is clearly ahead of Leaves only in 1 of 2 settings."
    assert page.index('id="comparison"') < page.index('id="result"')
    assert "those of Leaves only were fixed" in page
    runs = pd.read_csv(record / "runs.csv").query("method == 'mine'")
    assert len(runs) == 2 and runs.chosen.str.match(r"smoothing = 0\.\d+, penalty = ").all()
    assert verify_record(record).differences == []


def test_the_record_holds_the_study_and_the_module_but_no_path(importer):
    kept = importer / "results" / "mine" / "record" / "project"
    assert (kept / "my_methods.py").read_text() == example("class Smoothed")
    assert (
        yaml.safe_load((kept / "mine.yaml").read_text()).items()
        >= (STUDY | {"datasets": {"pets": {"path": "pets"}}}).items()
    )


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_record_names_the_projects_commit(importer):
    project = json.loads((importer / "results" / "mine" / "record" / "manifest.json").read_text())["project"]
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=importer, capture_output=True, text=True).stdout
    assert (project["commit"], project["dirty"]) == (head.strip(), False)
