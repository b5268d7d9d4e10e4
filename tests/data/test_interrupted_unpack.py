import tarfile

import pytest

from everylabel.common import archives
from everylabel.common.archives import Archive


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    with tarfile.open(tmp_path / "data.tar", "w") as tar:
        tar.add(tmp_path / "a.txt", "a.txt")
    return [(tmp_path / "data.tar", Archive("data.tar"))]


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_what_killed_jobs_left_is_cleared(archive, tmp_path):
    cache = tmp_path / "unpacked"
    for name in (".partial-0123abcd-data", ".partial-4567abcd-an-earlier-archive"):
        (cache / name / "train").mkdir(parents=True)
    (cache / ".partial-0123abcd-data" / ".unpacking").touch()
    archives.unpack(archive, cache / "data")
    assert names_in(cache) == ["data", "data/a.txt"]


def test_a_folder_that_another_job_is_filling_is_left_alone(archive, tmp_path, monkeypatch):
    cache, extract = tmp_path / "unpacked", archives._extract

    def extract_while_another_job_starts(*arguments):
        extract(*arguments)
        monkeypatch.undo()
        archives.unpack(archive, cache / "second")

    monkeypatch.setattr(archives, "_extract", extract_while_another_job_starts)
    archives.unpack(archive, cache / "first")
    assert names_in(cache) == ["first", "first/a.txt", "second", "second/a.txt"]
