"""What a change reruns, on a tiny study through the real rules."""

import re
import shutil

import pandas as pd
import pytest
from support.generated import write_table
from support.project import REPOSITORY, Project

from everylabel.studies.records.verify import verify_record

pytestmark = pytest.mark.xdist_group("reruns")
STUDY = {
    "datasets": {"pets": {"path": "my pets {2024}"}},
    "methods": ["leaves_only", "my_methods:Smoothed"],
    "method_settings": {"my_methods:Smoothed": {"options": {"smoothing": 0.05}}},
    "noise": {"relabel": [1]},
    "seeds": [0],
}
RUN = ("--configfile", "tiny.yaml")
DEMO_FLAGS = re.search(r"--quiet .*", (REPOSITORY / "Makefile").read_text())[0].split()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project") / "a folder's name")
    write_table(project.folder / "my pets {2024}" / "wrapped" / "twice", features=True)
    example = re.search(r"```python\n(.*?)```", (REPOSITORY / "config" / "README.md").read_text(), re.DOTALL)[1]
    (project.folder / "my_methods.py").write_text(example)
    project.write_study("tiny", **STUDY)
    project.output = project.snakemake(*RUN, *DEMO_FLAGS)
    shutil.copytree(project.folder, project.folder.with_name("pristine"), symlinks=True)
    return project


@pytest.fixture
def project(finished):
    """Puts back what a test has changed, with the files' times."""
    yield finished
    for name in ("results", "src", "my pets {2024}", ".snakemake"):
        shutil.rmtree(finished.folder / name, ignore_errors=True)
        shutil.copytree(finished.folder.with_name("pristine") / name, finished.folder / name, symlinks=True)
    for name in ("tiny.yaml", "my_methods.py"):
        shutil.copy(finished.folder.with_name("pristine") / name, finished.folder)


def edit(path):
    with path.open("a") as source:
        source.write("\nprint()\n")


def test_the_study_names_itself_shows_progress_and_ends_with_its_report(finished):
    lines = finished.output.splitlines()
    assert (lines[0].split(".")[0], lines[-1].strip()) == ('Study "tiny"', "results/tiny/report.html")
    assert sum(line.endswith("%) done") for line in lines) == 10
    assert len(lines) < 30


def test_a_shipped_method_and_the_manuals_own_one_learn_and_verify(finished):
    results = finished.folder / "results" / "tiny"
    runs = pd.read_csv(results / "runs.csv").set_index(["method", "noise"])
    assert runs.top1["my_methods:Smoothed", "none"] == runs.top1["leaves_only", "none"] == 100
    assert runs.precise_share["leaves_only"].to_dict() == {"none": 100, "relabel": 0}
    assert runs.samples["leaves_only", "relabel"] == 0
    assert "†" in (results / "tables" / "table2.md").read_text()
    assert verify_record(results).differences == []


def test_a_deleted_table_and_an_edited_plot_are_all_that_is_made_again(project):
    (project.folder / "results" / "tiny" / "tables" / "table3.tex").unlink()
    figures = project.folder / "src" / "everylabel" / "studies" / "imprecise" / "figures.py"
    figures.write_text(figures.read_text().replace("Depth (root = 0)", "Depth"))
    assert set(project.planned_jobs(*RUN)) == {"render_table3", "depth_figure", "report"}


@pytest.mark.parametrize("edited", ["src/everylabel/methods/leaves_only.py", "my_methods.py"])
def test_editing_a_method_retrains_it_alone(project, edited):
    edit(project.folder / edited)
    jobs = project.planned_jobs(*RUN)
    assert (jobs["train_frozen"], jobs.get("noise")) == (1, None)


def test_editing_a_reader_reads_the_dataset_again(project):
    edit(project.folder / "src" / "everylabel" / "studies" / "datasets" / "formats" / "table.py")
    assert {"hierarchy", "prepare"} <= set(project.planned_jobs(*RUN))


def test_adding_a_seed_trains_only_that_seed(project):
    store = project.folder / "results" / "_runs"
    before = {path: path.stat().st_mtime_ns for path in store.iterdir()}
    project.write_study("tiny", **STUDY | {"seeds": [0, 1], "methods": ["leaves_only"]})
    imports = project.snakemake("table2", *RUN, env={"PYTHONPROFILEIMPORTTIME": 1})
    after = {path: path.stat().st_mtime_ns for path in store.iterdir()}
    assert (len(after.keys() - before.keys()), before.items() <= after.items()) == (1, True)
    # Of the jobs that draw labels, train, score and render, only one pays for torch.
    assert len(re.findall(r"^import time:.*\| +torch$", imports, re.MULTILINE)) == 1


@pytest.mark.slow
def test_changing_a_methods_settings_retrains_that_method(project):
    changed = STUDY["method_settings"] | {"leaves_only": {"penalty": 1}}
    project.write_study("tiny", **STUDY | {"method_settings": changed})
    output = project.snakemake(*RUN, "--dry-run")
    assert output.count("rule train_frozen:") == 1
    assert "output: results/tiny/predictions/pets/leaves_only/" in output


def test_edited_labels_in_a_nested_folder_are_read_again_and_a_typo_is_the_last_word(project):
    labels = next(project.folder.glob("my pets*/*/*/labels.csv"))
    labels.write_text(labels.read_text().replace("1.jpg,dog", "1.jpg,dogg"))
    output = project.snakemake(*RUN, *DEMO_FLAGS, succeeds=False)
    message = 'error: labels.csv, line 3: "dogg" is not in hierarchy.csv. Did you mean "dog"?'
    assert message in output.splitlines()[-4:]
    assert "Traceback" not in output
