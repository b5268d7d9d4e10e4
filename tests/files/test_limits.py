"""Inputs that are too large, writes that fail, and processes that are killed."""

import errno
import io
import os
import subprocess
import sys
import tarfile
import zipfile

import openpyxl
import pytest

from everylabel import InputError
from everylabel.common import archives, spreadsheet, text
from everylabel.common.files import atomic, write_text
from everylabel.common.messages import suggest


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_archive_that_grows_a_thousandfold_is_refused_before_it_is_written(tmp_path, monkeypatch, kind):
    path, zeros = tmp_path / f"large.{kind}", bytes(10**6)
    if kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a", zeros)
    else:
        with tarfile.open(path, "w:gz") as archive:
            (member := tarfile.TarInfo("a")).size = len(zeros)
            archive.addfile(member, io.BytesIO(zeros))
    with archives.as_folder(path) as folder:
        assert (folder / "a").read_bytes() == zeros
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED", 1000)
    monkeypatch.delattr(zipfile.ZipFile, "extract")
    monkeypatch.delattr(tarfile.TarFile, "extract")
    with pytest.raises(InputError, match=rf"large\.{kind} holds .* 100 times"), archives.as_folder(path):
        pass


def test_a_json_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "results.json").open("wb") as stream:
        stream.truncate(10**9)
    with pytest.raises(InputError, match=r"results\.json holds 1,000 MB, and the limit .* 750 MB"):
        text.read_users_json(tmp_path / "results.json")


def test_a_workbook_counts_with_its_unpacked_size(tmp_path, monkeypatch):
    openpyxl.Workbook().save(path := tmp_path / "labels.xlsx")
    monkeypatch.setattr(text, "MAX_DOCUMENT_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="the limit"):
        spreadsheet.read_sheet(path, ["image"])


def test_a_long_table_of_another_kind_is_refused_by_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "_FIRST_BYTES", 100)
    (path := tmp_path / "a.csv").write_bytes(b"x,y\n" + b"1,2\n" * 100 + b"\xff")  # reading it all would fail
    with pytest.raises(InputError, match="found no header row"):
        spreadsheet.read_sheet(path, ["image"])
    assert spreadsheet.read_column(path) is None
    path.write_text("x,y\n" + "1,2\n" * 100)
    assert len(spreadsheet.read_sheet(path, ["x"])) == 100


@pytest.mark.parametrize("middle", [f'"{"x" * 10**6}"', "a, " * 10**5, "a\n" * 10**5], ids=["cell", "list", "lines"])
def test_a_message_stays_short_and_keeps_its_place_and_remedy(middle):
    message = str(InputError(f"labels.csv, line 2: {middle} is unknown. Correct it."))
    assert len(message) < 1100
    assert message.startswith("labels.csv, line 2: ")
    assert message.endswith(" is unknown. Correct it.")


def test_a_misspelling_is_found_in_a_very_long_list():
    assert "Mallard" in suggest("Nallard", [*(f"species {number}" for number in range(20_000)), "Mallard"])


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OSError("8 requested and 0 written")])
def test_a_failed_write_names_its_file(tmp_path, error):
    with pytest.raises(OSError) as raised, atomic(tmp_path / "refined.csv"):
        raise error
    assert raised.value.filename == str(tmp_path / "refined.csv")


@pytest.mark.skipif(os.name != "posix", reason="elsewhere only their age tells")
def test_the_next_write_removes_what_a_killed_process_left_and_nothing_of_a_living_one(tmp_path):
    start = "import os, pathlib, sys; from everylabel.common.files import *; path = pathlib.Path(sys.argv[1]); "
    killed = "writing = atomic(path); writing.__enter__().touch(); os._exit(1)"
    with atomic(tmp_path / "living.csv") as partial:
        partial.write_text("whole")
        subprocess.run([sys.executable, "-c", start + killed, tmp_path / "killed.csv"])
        assert len(list(tmp_path.glob(".partial-*"))) == 2
        subprocess.run([sys.executable, "-c", start + "write_text(path, '')", tmp_path / "next.csv"], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["living.csv", "next.csv"]


def test_what_another_machine_left_goes_once_it_is_old(tmp_path):
    old, recent = tmp_path / ".partial-other.1.a-old.csv", tmp_path / ".partial-other.2.b-recent.csv"
    old.touch(), recent.touch()
    os.utime(old, (0, 0))
    write_text(tmp_path / "a.csv", "")
    assert list(tmp_path.glob(".partial-*")) == [recent]
