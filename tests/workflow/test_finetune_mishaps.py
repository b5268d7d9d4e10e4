"""A preflight, a project that then moves, a run that diverges, and a stored run that is cut short."""

import shutil

import pandas as pd
import pytest
from support.generated import TINY_BACKBONE, write_table, write_weights
from support.project import Project

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("finetune mishaps")]
RUN = ("--configfile", "tiny.yaml")
NETWORK = "results/tiny/networks/pets/chillax/seed0/none_0_inaccuracy_0.safetensors"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    place = tmp_path_factory.mktemp("place")
    project, archive = (
        Project(place / "before"),
        shutil.make_archive(place / "pets", "tar", write_table(place / "pets")),
    )
    weights = str(write_weights(place / "start.safetensors"))
    training = {"regime": "finetune", "backbone": TINY_BACKBONE, "weights": weights, "image_size": 32}
    study = {"methods": ["chillax"], "noise": {}, "training": training | {"finetune": {"epochs": 8, "batch_size": 6}}}
    pets = {"pets": {"path": archive}}
    project.write_study("tiny", **study, datasets=pets)
    project.preflight = project.snakemake("preflight", *RUN)

    project.folder = project.folder.rename(place / "after")
    hasty = {"path": archive, "training": {"finetune": {"max_lr": 1e20}}}
    project.write_study("tiny", **study, datasets=pets | {"hasty": hasty})
    project.output = project.snakemake(*RUN)
    return project


def test_a_preflight_says_what_ran_and_leaves_nothing_for_the_study_to_reuse(project):
    assert "pets: every method ran, on " in project.preflight
    assert "The preflight has passed" in project.preflight
    assert "finished already" not in project.output


def test_a_moved_project_fine_tunes_from_the_archive_that_it_had_unpacked(project):
    runs = pd.read_csv(project.folder / "results/tiny/runs.csv", index_col="dataset")
    assert runs.top1["pets"] == 100
    assert not list(project.folder.glob("results/tiny/logs/unpack/pets-*"))


def test_a_diverged_run_says_so_in_its_log_and_in_the_report(project):
    results = project.folder / "results" / "tiny"
    assert "Training diverged" in next(results.glob("logs/finetune/hasty/**/*.log")).read_text()
    assert pd.read_csv(results / "runs.csv", index_col="dataset").failure.dropna().to_dict() == {"hasty": "diverged"}
    assert "diverged" in (results / "report.html").read_text()


def test_a_truncated_stored_run_is_trained_again(project):
    stored = (project.folder / NETWORK).resolve()
    (project.folder / NETWORK).unlink()
    stored.write_bytes(stored.read_bytes()[:-20])
    output = project.snakemake(NETWORK, *RUN)
    assert "is damaged" in output
    assert "Epoch 8 of 8" in output
