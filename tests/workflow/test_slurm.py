"""Tiny studies through `--profile slurm`, on a real single-node SLURM with fake GPUs."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.generated import TINY_BACKBONE, write_table
from support.project import REPOSITORY, Project

from everylabel.training.predictions import read_runs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]
WITH_SLURM = REPOSITORY / "tests" / "support" / "with-slurm"
STUDY = {
    "request_gpu": False,
    "datasets": {"pets": {"path": "pets"}},
    "methods": ["chillax"],
    "noise": {"poisson": [2], "none": False},
    "training": {
        "regime": "finetune",
        "backbone": TINY_BACKBONE,
        "weights": "scratch",
        "image_size": 40,
        "crop_size": 32,
        "finetune": {"epochs": 10, "batch_size": 4, "checkpoint_minutes": 0},
    },
}
ON_SLURM = (
    "--profile",
    "slurm",
    "--latency-wait",
    "2",
    "--slurm-init-seconds-before-status-checks",
    "1",
    "--seconds-between-status-checks",
    "1",
)
BESIDE_SLURM = [WITH_SLURM, sys.executable, REPOSITORY / "tests" / "support" / "disturb_jobs.py"]
# The test cluster has no accounting database. This gives its real states in the words of sacct.
SACCT = """#!/bin/sh
case "$*" in *JobIdRaw*) squeue --states=all --noheader --format='%i|%T' | sed 's/CANCELLED/CANCELLED by 0/' ;; esac
"""
# After its first checkpoint, an attempt waits for its signal, or a fast machine could finish before that.
WAIT_FOR_A_SIGNAL = """
import os

def save_and_wait(self, state, save=Checkpoint.save):
    save(self, state)
    Checkpoint.save, self._due_at = save, float("inf")
    Path(os.environ["SLURM_JOB_ID"] + ".waiting").touch()
    gives_up_at = time.monotonic() + 120
    while not self.is_due:
        assert time.monotonic() < gives_up_at, "no signal came"
        time.sleep(0.05)

Checkpoint.save = save_and_wait
"""


def why_slurm_cannot_start():
    if lacking := [name for name in ("slurmctld", "slurmd", "sbatch", "munged", "ip") if not shutil.which(name)]:
        return f"{', '.join(lacking)} not installed"
    if os.geteuid() != 0:
        return "it needs root"
    trial = subprocess.run([WITH_SLURM, "true"], capture_output=True, text=True, check=False)
    return trial.stderr[-300:] or "it failed" if trial.returncode else ""


@pytest.fixture(scope="module", autouse=True)
def slurm():
    if reason := why_slurm_cannot_start():
        (pytest.fail if os.environ.get("REQUIRE_SLURM") else pytest.skip)(f"SLURM cannot start here: {reason}")


def project_in(folder, **changes):
    project = Project(folder)
    write_table(project.folder / "pets")
    project.write_study("tiny", **STUDY | changes)
    return project


def listed_jobs(output):
    return re.findall(r"^JobId=.* JobState=.*$", output, re.MULTILINE)


def test_a_job_outlives_its_time_limit_more_often_than_it_may_retry_and_ends_as_a_local_run_does(tmp_path):
    cluster, local = project_in(tmp_path / "cluster"), project_in(tmp_path / "local")
    with (cluster.folder / "src" / "everylabel" / "training" / "checkpoints.py").open("a") as source:
        source.write(WAIT_FOR_A_SIGNAL)
    (sacct := tmp_path / "bin" / "sacct").parent.mkdir()
    sacct.write_text(SACCT)
    sacct.chmod(0o755)
    common = ("results/tiny/runs.csv", "--configfile", "tiny.yaml", "--set-threads", "finetune=1", "predict=1")
    secrets = {"FLICKR_API_KEY": "my-secret", "EVERYLABEL_PETS_URL": "http://127.0.0.1/my-secret"}
    output = cluster.snakemake(
        *common,
        *ON_SLURM,
        *("--slurm-status-command", "sacct", "--retries", "1", "--verbose"),
        prefix=[*BESIDE_SLURM, "expire,expire,preempt,cancel,warn"],
        env=secrets | {"PATH": f"{sacct.parent}:{os.environ['PATH']}"},
    )
    local.snakemake(*common)

    attempts = [re.search(r"JobState=(\w+)", job)[1] for job in listed_jobs(output) if "Partition=main" in job]
    assert attempts == ["TIMEOUT", "TIMEOUT", "PREEMPTED", "CANCELLED", "COMPLETED", "COMPLETED"]  # the last predicts
    assert "Falling back" not in output and "command=sacct" in output
    job_logs = "".join(path.read_text() for path in cluster.folder.glob(".snakemake/slurm_logs/**/*.log"))
    assert "srun" in job_logs  # only with --verbose
    assert "my-secret" not in output + job_logs
    resumed, whole = (
        next(own.folder.glob("results/tiny/logs/finetune/**/*.log")).read_text() for own in (cluster, local)
    )
    assert 2 <= int(re.search(r"Resuming from step (\d+)", resumed)[1]) < 50
    assert len({re.search(r"Epoch 10 of 10: loss [\d.]+", text)[0] for text in (resumed, whole)}) == 1
    rankings = [read_runs(next(own.folder.glob("results/_runs/*.npz")))[0].ranking for own in (cluster, local)]
    assert np.array_equal(*rankings)
    assert len({(own.folder / common[0]).read_text() for own in (cluster, local)}) == 1


def test_a_study_outlives_a_controller_that_does_not_answer(tmp_path):
    project, target = Project(tmp_path), "results/tiny/features/pets/train.npy"
    write_table(project.folder / "pets", features=True)
    project.write_study("tiny", request_gpu=False, datasets={"pets": {"path": "pets"}})
    output = project.snakemake(
        *(target, "--configfile", "tiny.yaml", *ON_SLURM, "--set-resources", "features:slurm_extra=--hold"),
        *("--slurm-status-attempts", "1"),
        prefix=[WITH_SLURM, sys.executable, WITH_SLURM.with_name("slurm_outage.py")],
    )
    assert output.index("SLURM does not answer") < output.index("SLURM answers again")
    (job,) = listed_jobs(output)  # it was not submitted a second time
    assert "JobState=COMPLETED" in job
    assert (project.folder / target).exists()


def test_a_preflight_keeps_its_resources_in_another_partition_and_fails_at_once_on_a_useless_gpu(tmp_path):
    output = project_in(tmp_path, request_gpu=True).snakemake(
        *("preflight", "--configfile", "tiny.yaml", *ON_SLURM, "--set-resources", "finetune:slurm_partition=urgent"),
        prefix=[*BESIDE_SLURM, ""],
        succeeds=False,
    )
    (job,) = listed_jobs(output)
    for text in ("Partition=urgent", "TresPerJob=gres:gpu:1", "TimeLimit=06:00:00", "MinMemoryNode=24000M", "=FAILED"):
        assert text in job
    assert "error: This job asked SLURM for a GPU" in output
    assert "Epoch" not in next(tmp_path.glob("results/preflight/*/logs/finetune/**/*.log")).read_text()
