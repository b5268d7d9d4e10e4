import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from everylabel import InputError
from everylabel.common.archives import as_folder
from everylabel.model.folder import read_card, replacing, require_replaceable, unchanging

KILLED_WHILE_WRITING = """
import os, sys
from pathlib import Path
from everylabel.common.archives import as_folder
from everylabel.model.folder import replacing
with as_folder(Path(sys.argv[1])), replacing(Path(sys.argv[2]), {}):
    os.kill(os.getpid(), 9)
"""
MODEL_FILES = ["hierarchy.json", "head.safetensors", "refined.csv", "report.html"]


def write_model(folder, mark, *further):
    """Every file holds the mark, so that a mixture of two models shows."""
    with replacing(folder, {"mark": mark}) as stage:
        for name in (*MODEL_FILES, *further):
            (stage / name).write_text(mark)


def marks(folder):
    with unchanging(folder):
        card = read_card(folder)
        return {card["mark"], *(path.read_text() for path in folder.glob("[!.]*") if path.name != "model.json")}


def test_the_next_fit_clears_what_a_killed_one_left_but_not_a_running_ones(tmp_path, monkeypatch):
    def left():
        return [*tmp_path.rglob(".partial-*"), *scratch.iterdir()]

    scratch, model = tmp_path / "tmp", tmp_path / "model[1]"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    archive = tmp_path / shutil.make_archive(tmp_path / "data", "tar", scratch)
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, archive, model]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}).returncode == -signal.SIGKILL
    assert len(left()) == 2
    with as_folder(archive) as running, as_folder(archive):
        write_model(model, "new")
        assert running.exists()
    assert left() == []


@pytest.mark.parametrize("is_refit", [False, True])
def test_a_fit_that_stops_at_any_rename_leaves_one_whole_model_that_can_be_replaced(tmp_path, monkeypatch, is_refit):
    model, rename, numbers = tmp_path / "model", Path.replace, count()
    if is_refit:
        write_model(model, "old", "next.csv")

    def copy_then_rename(source, target):
        shutil.copytree(model, tmp_path / f"killed-{next(numbers):02}")  # all that kill -9 would leave just now
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_rename)
        write_model(model, "new")
    found = []
    for killed in sorted(tmp_path.glob("killed-*")):
        shutil.copytree(killed, refitted := tmp_path / f"refitted-{killed.name}")
        write_model(refitted, "next")
        assert marks(refitted) == {"next"}
        try:
            read_card(killed)
            found.append("+".join(marks(killed)))
        except InputError:
            found.append("none")
    assert list(dict.fromkeys(found)) == ["old" if is_refit else "none", "new"]
    assert found.count("new") == len([*MODEL_FILES, "receipt", "card"])


def test_fits_and_readers_at_once_all_succeed_and_meet_no_mixture(tmp_path):
    def fit_and_read(mark):
        write_model(tmp_path / "model", mark)
        return len(marks(tmp_path / "model"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fit_and_read, "abcdefghijkl")) == {1}


def test_answers_and_the_audit_outlast_a_refit_and_may_start_a_new_folder(tmp_path):
    write_model(tmp_path / "model", "old", "audit.csv", "next.csv")
    (tmp_path / "model/audit.csv").write_text("sorted by the user")
    write_model(tmp_path / "model", "new")
    assert marks(tmp_path / "model") == {"new", "sorted by the user"}
    for name in ("audit.csv", "answers.csv"):
        (tmp_path / name).touch()
    shutil.rmtree(tmp_path / "model")
    require_replaceable(tmp_path)
