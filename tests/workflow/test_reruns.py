"""What a change reruns, on a tiny study through the real rules."""

import shutil

import pandas as pd
import pytest
from support.generated import write_table
from support.project import Project

pytestmark = pytest.mark.xdist_group("reruns")
STUDY = {
    "datasets": {"pets": {"path": "my pets {2024}"}},
    "methods": ["leaves_only", "chillax"],
    "noise": {"relabel": [1]},
    "seeds": [0],
}
RUN = ("--configfile", "tiny.yaml")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project") / "a folder's name")
    write_table(project.folder / "my pets {2024}", features=True)
    project.write_study("tiny", **STUDY)
    project.output = project.snakemake(*RUN)
    shutil.copytree(project.folder, project.folder.with_name("pristine"), symlinks=True)
    return project


@pytest.fixture
def project(finished):
    """Puts back what a test has changed, with the files' times."""
    yield finished
    for name in ("results", "src", "my pets {2024}", ".snakemake"):
        shutil.rmtree(finished.folder / name, ignore_errors=True)
        shutil.copytree(finished.folder.with_name("pristine") / name, finished.folder / name, symlinks=True)
    finished.write_study("tiny", **STUDY)


def edit(project, module):
    with (project.folder / "src" / "everylabel" / module).open("a") as source:
        source.write("\nEDITED = True\n")


def test_the_study_names_itself_and_ends_with_its_results(project):
    assert project.output.startswith('Study "tiny"')
    assert "results/tiny/tables/" in project.output.split("(100%) done")[-1]
    runs = pd.read_csv(project.folder / "results" / "tiny" / "runs.csv").set_index(["method", "noise"])
    assert runs.top1["chillax", "none"] == runs.top1["leaves_only", "none"] == 100
    assert runs.precise_share["chillax"].to_dict() == {"none": 100, "relabel": 0}
    assert runs.samples["leaves_only", "relabel"] == 0
    assert "†" in (project.folder / "results" / "tiny" / "tables" / "table2.md").read_text()


def test_a_second_run_has_nothing_to_do(project):
    assert project.planned_jobs(*RUN) == {}


def test_deleting_a_table_renders_only_it(project):
    (project.folder / "results" / "tiny" / "tables" / "table3.tex").unlink()
    assert project.planned_jobs("table3", *RUN) == {"render_table3": 1, "table3": 1}
    assert set(project.planned_jobs(*RUN)) <= {"render_table3", "manifest", "report"}


def test_adding_a_seed_trains_only_that_seed(project):
    project.write_study("tiny", **STUDY | {"seeds": [0, 1]})
    jobs = project.planned_jobs(*RUN)
    assert (jobs["train_frozen"], jobs["noise"], jobs.get("features")) == (2, 2, None)


def test_changing_a_methods_settings_retrains_that_method(project):
    project.write_study("tiny", **STUDY, method_settings={"chillax": {"options": {"mask": "original"}}})
    output = project.snakemake(*RUN, "--dry-run")
    assert output.count("rule train_frozen:") == 1
    assert "output: results/tiny/predictions/pets/chillax/" in output


@pytest.mark.parametrize(("module", "retrained"), [("methods/softmax.py", 1), ("training/heads.py", 2)])
def test_changing_source_retrains_what_uses_it(project, module, retrained):
    edit(project, module)
    jobs = project.planned_jobs(*RUN)
    assert (jobs["train_frozen"], jobs.get("noise")) == (retrained, None)


def test_changing_a_plot_retrains_nothing(project):
    edit(project, "reporting/imprecise/accuracy_figure.py")
    assert set(project.planned_jobs(*RUN)) - {"manifest", "report"} == {"accuracy_figure"}


def test_a_target_that_the_study_lacks_is_an_error(project):
    assert 'error: The study "tiny" has no table5' in project.snakemake("table5", *RUN, succeeds=False)


def test_edited_labels_are_read_again_and_a_typo_is_the_last_word(project):
    labels = project.folder / "my pets {2024}" / "labels.csv"
    labels.write_text(labels.read_text().replace("1.jpg,dog", "1.jpg,dogg"))
    output = project.snakemake(*RUN, succeeds=False)
    message = 'error: labels.csv, line 3: "dogg" is not in hierarchy.csv. Did you mean "dog"?'
    assert message in output.splitlines()[-6:] or message in output.rsplit("Exiting because", 1)[1]
    assert "Traceback" not in output


@pytest.mark.parametrize("output", ["labels/pets/seed0/relabel_1_inaccuracy_0.npy", "tables/table2.csv"])
def test_noise_and_table_jobs_never_import_torch(project, output):
    (project.folder / "results" / "tiny" / output).unlink()
    imports = project.snakemake(f"results/tiny/{output}", *RUN, env={"PYTHONPROFILEIMPORTTIME": 1})
    modules = {line.split("|")[-1].strip() for line in imports.splitlines() if line.startswith("import time:")}
    assert "numpy" in modules
    assert "torch" not in modules
