import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from everylabel.datasets.archives import as_folder
from everylabel.model.folder import write_folder

KILLED_WHILE_WRITING = """
import os, sys
from pathlib import Path
from everylabel.datasets.archives import as_folder
from everylabel.model.folder import write_folder
with as_folder(Path(sys.argv[1])):
    write_folder(Path(sys.argv[2]), {}, {"head.safetensors": lambda path: os.kill(os.getpid(), 9)})
"""


@pytest.mark.parametrize("is_refit", [False, True])
def test_the_next_fit_clears_what_a_killed_one_left_but_not_a_running_ones(tmp_path, monkeypatch, is_refit):
    def left():
        return [*tmp_path.rglob(".partial-*"), *scratch.iterdir()]

    scratch, model, writers = tmp_path / "tmp", tmp_path / "model[1]", {"head.safetensors": lambda path: path.touch()}
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    archive = tmp_path / shutil.make_archive(tmp_path / "data", "tar", scratch)
    if is_refit:
        write_folder(model, {}, writers)
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, archive, model]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}).returncode == -signal.SIGKILL
    assert len(left()) == 2
    with as_folder(archive) as running, as_folder(archive):
        write_folder(model, {}, writers)
        assert running.exists()
    assert left() == []
