"""A job that the server runs behaves as one that runs by itself."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.project import REPOSITORY

from everylabel.common import fork_server

SCRIPT = """
import os, sys, time
from pathlib import Path
from everylabel.common.errors import InputError
from everylabel.common.steps import run_step

def main(then: str) -> None:
    print("colorsys" in sys.modules, Path.cwd().name, os.environ["MINE"], flush=True)
    if then == "refuse":
        raise InputError("No.")
    if then == "crash":
        os.kill(os.getpid(), 9)
    time.sleep(600 * (then == "wait"))

run_step(main)
"""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """The server's one package, colorsys, shows where a job ran."""
    folder = tmp_path_factory.mktemp("scripts")
    step = [sys.executable, shutil.copy(REPOSITORY / "scripts" / "step.py", folder)]
    (folder / "probe.py").write_text(SCRIPT)
    (folder / "work").mkdir()

    def start(then, threads="1", **variables):
        environment = os.environ | {"MINE": "mine", "OMP_NUM_THREADS": threads} | variables
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*step, "probe", "--then", then], cwd=folder / "work", env=environment, **streams)

    with fork_server.running([*step, "--serve", "colorsys"], {}):
        address, gives_up_at = Path(os.environ[fork_server.ADDRESS_VARIABLE]), time.monotonic() + 60
        while not address.exists() and time.monotonic() < gives_up_at:
            time.sleep(0.05)
        yield start
    assert not address.parent.exists()


@pytest.mark.parametrize(("then", "status", "said"), [("end", 0, ""), ("refuse", 1, "error: No.\n"), ("crash", 1, "")])
def test_it_has_its_own_folder_environment_output_and_status(start, then, status, said):
    job = start(then)
    assert (job.communicate()[0], job.returncode) == (f"True work mine\n{said}", status)


@pytest.mark.parametrize("options", [{"threads": "2"}, {fork_server.ADDRESS_VARIABLE: "absent"}])
def test_with_more_threads_or_no_server_it_runs_by_itself(start, options):
    job = start("end", **options)
    assert (job.communicate()[0], job.returncode) == ("False work mine\n", 0)


def test_killing_the_job_stops_its_work(start):
    job = start("wait")
    assert job.stdout.readline().startswith("True")
    job.kill()
    assert job.communicate(timeout=60)[0] == ""  # the output closes only once the fork has ended
