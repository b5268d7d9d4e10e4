"""A tiny study through `--profile slurm`, on a real single-node SLURM with fake GPUs."""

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

WITH_SLURM = REPOSITORY / "tests" / "support" / "with-slurm"
STUDY = {
    "datasets": {"pets": {"path": "pets"}},
    "methods": ["chillax"],
    "noise": {"poisson": [2], "none": False},
    "training": {
        "regime": "finetune",
        "backbone": TINY_BACKBONE,
        "weights": "scratch",
        "image_size": 40,
        "crop_size": 32,
        "finetune": {"epochs": 40, "batch_size": 4, "checkpoint_minutes": 0.002},
    },
}
QUICK_POLLS = ("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1")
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


def test_a_cancelled_job_resumes_outlives_the_warning_and_ends_as_a_local_run_does(tmp_path):
    if reason := why_slurm_cannot_start():
        (pytest.fail if os.environ.get("REQUIRE_SLURM") else pytest.skip)(f"SLURM cannot start here: {reason}")
    cluster, local = Project(tmp_path / "cluster"), Project(tmp_path / "local")
    for project in (cluster, local):
        write_table(project.folder / "pets")
        project.write_study("tiny", **STUDY)
    with (cluster.folder / "src" / "everylabel" / "training" / "checkpoints.py").open("a") as source:
        source.write(WAIT_FOR_A_SIGNAL)
    common = ("results/tiny/runs.csv", "--configfile", "tiny.yaml", "--set-threads", "finetune=1")
    prefix = [WITH_SLURM, sys.executable, REPOSITORY / "tests" / "support" / "cancel_then_warn.py"]
    on_slurm = ("--profile", "slurm", *QUICK_POLLS, "--latency-wait", "2", "--retries", "1", "--verbose")
    secrets = {"FLICKR_API_KEY": "my-secret", "EVERYLABEL_PETS_URL": "http://127.0.0.1/my-secret"}
    output = cluster.snakemake(*common, *on_slurm, prefix=prefix, env=secrets)
    local.snakemake(*common)

    first, second = re.findall(r"^JobId=.* JobState=.*$", output, re.MULTILINE)
    assert all(text in first for text in ("JobState=CANCELLED", "TresPerJob=gres:gpu:1", "TimeLimit=06:00:00"))
    assert all(text in second for text in ("JobState=COMPLETED", "TresPerJob=gres:gpu:1", "TimeLimit=12:00:00"))
    job_logs = "".join(path.read_text() for path in cluster.folder.glob(".snakemake/slurm_logs/**/*.log"))
    assert "srun" in job_logs  # only with --verbose
    assert "my-secret" not in output + job_logs
    resumed, whole = (
        next(own.folder.glob("results/tiny/logs/finetune/**/*.log")).read_text() for own in (cluster, local)
    )
    assert re.search(r"CUDA_VISIBLE_DEVICES=\d", resumed)
    assert 0 < int(re.search(r"Resuming from step (\d+)", resumed)[1]) < 200
    assert resumed.splitlines()[-1] == whole.splitlines()[-1]  # the last epoch's loss
    rankings = [read_runs(next(own.folder.glob("results/_runs/*.npz")))[0].ranking for own in (cluster, local)]
    assert np.array_equal(*rankings)
    assert len({(own.folder / common[0]).read_text() for own in (cluster, local)}) == 1
