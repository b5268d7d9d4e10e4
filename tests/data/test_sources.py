import io
import tarfile
import zipfile

import pytest
from support.generated import write_table

from everylabel import InputError
from everylabel.common.archives import Archive, unpack
from everylabel.common.files import atomic
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.datasets.locate import Dataset
from everylabel.studies.imprecise.settings import Experiment


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.setenv("EVERYLABEL_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("EVERYLABEL_NABIRDS_URL", raising=False)
    (tmp_path / "data").mkdir()
    return lambda name, **given: Dataset(name, Experiment(**given), tmp_path / "cache").location


def test_the_path_comes_first_then_the_data_folder_then_the_url(find, tmp_path):
    assert find("tiny-imagenet").is_download
    (tmp_path / "data" / "tiny-imagenet-200.zip").touch()
    [(path, archive)] = find("tiny-imagenet").archives
    assert (path.parent.name, archive.checksum) == ("data", "md5:90528d7ca1a48142e341f4ef8d21d0de")
    assert find("tiny-imagenet", path=str(tmp_path)).folder == tmp_path
    assert "does not exist" in find("tiny-imagenet", path="nowhere").missing


def test_nabirds_needs_a_copy_or_a_personal_link(find, monkeypatch):
    assert "dl.allaboutbirds.org" in find("nabirds").missing
    monkeypatch.setenv("EVERYLABEL_NABIRDS_URL", "http://127.0.0.1/secret")
    assert find("nabirds").is_download
    assert "secret" not in repr(find("nabirds"))


@pytest.mark.parametrize("edited", ["labels.csv", "images/cat/1.jpg"])
def test_editing_a_file_changes_the_stamp(tmp_path, edited):
    (file := tmp_path / "wrapped" / edited).parent.mkdir(parents=True)
    stamps = []
    for text in ("one", None, "another"):
        if text:
            file.write_text(text)
        stamps.append(Dataset("mine", Experiment(path=str(tmp_path)), tmp_path).stamp)
    assert stamps[0] == stamps[1] != stamps[2]


@pytest.mark.parametrize("kind", ["tar", "zip", "link"])
def test_an_archive_cannot_unpack_outside_its_folder(tmp_path, kind):
    path = tmp_path / "data.archive"
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("../outside.txt", "")
    else:
        member = tarfile.TarInfo("../outside.txt" if kind == "tar" else "link")
        if kind == "link":
            member.type, member.linkname = tarfile.SYMTYPE, "../outside.txt"
        with tarfile.open(path, "w") as archive:
            archive.addfile(member, io.BytesIO())
    with pytest.raises(InputError, match="leads outside its folder"):
        unpack([(path, Archive(path.name))], tmp_path / "cache" / "unpacked")
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_cut_archive_and_a_wrong_checksum_are_named(tmp_path):
    path = tmp_path / "data.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        archive.add(write_table(tmp_path / "mine"), "mine")
    with pytest.raises(InputError, match="has the checksum md5:"):
        unpack([(path, Archive(path.name, checksum="md5:" + "0" * 32))], tmp_path / "unpacked")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="not a whole tar or zip"):
        unpack([(path, Archive(path.name))], tmp_path / "unpacked")
    assert not (tmp_path / "unpacked").exists()


def test_the_dataset_is_found_inside_wrapping_folders(tmp_path):
    folder = write_table(tmp_path / "export" / "mine", count=3)
    write_table(tmp_path / "__MACOSX" / "mine", count=3)
    assert FORMATS["table"].folder.find_root(tmp_path) == folder
    with pytest.raises(InputError, match="does not hold NABirds"):
        FORMATS["nabirds"].folder.find_root(tmp_path)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "result") as partial:
        partial.write_text("ha")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
