"""The paper study in a fresh copy, without its data."""

import pytest
from support.project import REPOSITORY, Project
from support.studies import read_study

from everylabel.studies.imprecise.jobs import ImpreciseJobs
from everylabel.studies.loading import load_study
from everylabel.studies.plan import Plan
from everylabel.studies.records.verify import verify_record
from everylabel.studies.workload import Job, Workload

pytestmark = pytest.mark.xdist_group("paper plan")
LOCALLY = ("--configfile", "config/paper.yaml")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


def test_a_dry_run_plans_everything_and_says_what_it_takes(project):
    output = project.snakemake("--profile", "slurm", "--dry-run")
    overview = output.split("Plan of the whole study:")[1]
    assert 'Study "paper"' in output and len(overview.splitlines()) < 20  # it comes last
    for text in (
        "476 GPU runs, about 1,100 GPU hours. That assumes",
        "To download: 12",
        "allaboutbirds.org",
        "image-net.org",
    ):
        assert text in overview
    jobs = output.split("\nrule finetune:\n")[1:]
    assert len(jobs) == 13 * 2 * 3 * 6 + 5 * 4 - (2 * 6 + 1)  # without noise, the two baselines share a network
    assert output.count("\nrule pretrain:") == 1
    for job in (text.split("\n[")[0] for text in jobs):
        assert "gpu=1" in job
        assert "_labels.npy" not in job  # neither the test labels nor the undegraded ones


def test_a_quiet_dry_run_prices_only_its_target_with_the_seeds_of_the_command_line(project):
    output = project.snakemake("table2", "--profile", "slurm", "-nq", "--config", "seeds=[0]")
    # 13 settings × 3 methods less one, of 80 epochs over 23,929 images with four times the pixels, at 1,000 a second
    assert "NABirds: 38 runs, finetune, about 81 GPU hours" in output
    assert "In all: 39 GPU runs" in output  # with the pre-training
    assert "NABirds was not found" in output
    assert not [name for name in ("ILSVRC", "Flickr", "CIFAR") if name in output]
    assert len(output.splitlines()) < 40


def test_jobs_that_are_done_cost_nothing():
    workload = Workload(Plan(read_study(REPOSITORY / "config" / "paper.yaml")))
    jobs = [Job("finetune", "ilsvrc2012", [], is_pending=number < 5) for number in range(20)]
    jobs += [Job("budget_train_frozen", "turkey", [], is_pending) for is_pending in (True, False, False)]
    jobs.append(Job("finetune", "nabirds", [], is_pending=False))
    assert workload.pending_runs(jobs) == {"ilsvrc2012": 5, "turkey": workload.runs("turkey") // 3}
    # 5 runs of 20 epochs over 1,281,167 images, at 1,000 a second
    assert workload.of_jobs(jobs)[0] == "  ILSVRC2012: 5 runs, finetune, about 36 GPU hours"


def test_the_command_line_outranks_every_dataset_and_benchmark_unless_it_names_one():
    changes = {"seeds": ["7"], "methods": ["chillax"], "datasets": {"ilsvrc2012": {"seeds": ["1", "2"]}}}
    study = load_study({"extends": "paper"} | changes, command_line=changes)
    assert [(own.seeds, own.methods) for own in study.datasets.values()] == [([7], ["chillax"]), ([1, 2], ["chillax"])]
    assert study.budget.seeds == [7]


def test_the_cheaper_studies_differ_from_the_paper_only_in_what_they_save():
    paper, one_seed, frozen = (
        read_study(REPOSITORY / "config" / f"paper{suffix}.yaml") for suffix in ("", "-one-seed", "-frozen")
    )
    assert one_seed.datasets == {name: own.model_copy(update={"seeds": [0]}) for name, own in paper.datasets.items()}
    assert frozen.sources() == {"nabirds": paper.datasets["nabirds"].model_copy(update={"training": frozen.training})}
    assert (frozen.training.regime, frozen.flickr) == ("frozen", None)


def test_the_two_datasets_named_plankton_are_not_taken_for_each_other(tmp_path, monkeypatch):
    monkeypatch.setenv("EVERYLABEL_DATA", str(tmp_path))
    for name in ("plankton.tar.gz", "Plankton.zip"):
        (tmp_path / name).touch()
    plans = [Plan(read_study(REPOSITORY / "config" / f"{study}.yaml")) for study in ("plankton", "paper")]
    datasets = [plan.datasets["plankton"] for plan in plans]
    found = [(own.entry.format, own.location.archives[0][0].name) for own in datasets]
    assert found == [("table", "plankton.tar.gz"), ("dcic", "Plankton.zip")]


@pytest.mark.parametrize(("table", "runs", "dataset"), [("table2", 234, "nabirds"), ("table5", 20, "ilsvrc2012")])
def test_one_table_needs_only_its_own_dataset(table, runs, dataset):
    plan = Plan(read_study(REPOSITORY / "config" / "paper.yaml"), is_dry_run=lambda: True)
    inputs = ImpreciseJobs(plan)
    assert [path.split("/")[3] for path in inputs.run_files("metrics", table)] == [dataset] * runs
    assert inputs.target(table) == plan.table(table)  # without runs.csv, which needs all runs


@pytest.mark.parametrize(
    ("changes", "table", "reason"),
    [
        ({"methods": ["chillax"]}, "table5", 'The study "demo" has no table5'),
        ({"methods": ["nowhere:Mine"]}, "table2", "The method nowhere:Mine needs the module nowhere"),
    ],
)
def test_a_table_that_the_study_cannot_make_is_refused(changes, table, reason):
    plan = Plan(load_study(changes))
    assert ImpreciseJobs(plan).target(table) == ["results/demo/cannot-be-made"]
    assert plan.refusal().startswith(reason)


def test_frozen_datasets_share_rules_by_their_grid_and_a_fine_tuned_run_has_its_own_jobs(project):
    own = {"other": {"seeds": [7]}, "same": {}, "tuned": {"training": {"regime": "finetune"}}}
    datasets = {"digits": {}} | {name: {"source": "digits", **changes} for name, changes in own.items()}
    grid = {"methods": ["hex"], "seeds": [0, 1], "noise": {"poisson": [2], "none": False}, "inaccuracy": [0.1]}
    jobs = project.planned_jobs("--configfile", project.write_study("mixed", datasets=datasets, **grid))
    assert [jobs[f"evaluate{suffix}"] for suffix in ("", "_2", "_3")] == [2, 1, 2]
    assert (jobs["train_frozen"], jobs["train_frozen_2"], jobs["finetune"]) == (2, 1, 2)


def test_asking_for_a_table_without_its_data_is_an_error_before_any_job(project):
    output = project.snakemake("table5", *LOCALLY, succeeds=False)
    assert "error: ILSVRC2012 was not found" in output
    assert "Traceback" not in output
    assert "localrule" not in output


def test_a_faulty_study_stops_at_once_in_one_line(project):
    output = project.snakemake("--configfile", project.write_study("typo", extends="demo", seds=[1]), succeeds=False)
    assert output == 'error: typo.yaml, line 2: unknown key "seds". Did you mean "seeds"?\n'


def test_with_nothing_at_hand_the_report_still_says_what_was_not_run(project):
    project.snakemake(
        "--configfile", project.write_study("bare", extends="paper", budget=None, pretraining={"path": "no"})
    )
    page = (project.folder / "results" / "bare" / "report.html").read_text()
    assert all(f"<li>{part}" in page for part in ("NABirds:", "ILSVRC2012:", "The Flickr depth study:"))
    assert 'id="claims"' not in page  # it can judge none
    assert verify_record(project.folder / "results" / "bare").differences == []
