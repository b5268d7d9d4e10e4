"""Archives and images as other programs write them."""

import json
import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import everylabel
from everylabel import InputError
from everylabel.common.archives import as_folder
from everylabel.common.text import reading_as
from everylabel.features.images import open_image
from everylabel.model.answers import read_answers


@pytest.fixture
def archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "survey.zip", "w") as packed:
        packed.writestr("survey\\images\\", "")
        packed.writestr("survey\\images\\a.jpg", "gull")
    return tmp_path / "survey.zip"


def test_backslashes_in_a_zip_are_folders(archive):
    with as_folder(archive) as folder:
        assert (folder / "survey/images/a.jpg").read_text() == "gull"


@pytest.mark.parametrize(("offset", "value", "message"), [(8, 1, "has a password"), (10, 9, "compression method")])
def test_a_zip_that_needs_another_program_gets_a_message(archive, offset, value, message):
    content = bytearray(archive.read_bytes())
    content[content.rindex(b"PK\x01\x02") + offset] = value  # the last member's flags, or its compression
    archive.write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*give the folder"), as_folder(archive):
        pass


@pytest.mark.parametrize(("name", "dtype"), [("a.tif", ">u2"), ("a.tif", "<u2"), ("a.pgm", "<u2")])
def test_sixteen_bits_keep_their_shades(tmp_path, name, dtype):
    Image.fromarray(np.array([[0, 100 * 257, 65535]], dtype)).save(tmp_path / name)
    assert np.array(open_image(tmp_path / name))[0, :, 0].tolist() == [0, 100, 255]


@pytest.mark.parametrize(("encoding", "form"), [("utf-8", "NFD"), ("cp437", "NFC")], ids=["macOS", "Windows"])
def test_accents_survive_a_zip_without_the_flag_for_utf8(tmp_path, encoding, form):
    class Unflagged(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr(Unflagged(unicodedata.normalize(form, "Forêt/é.jpg")), "gull")
    with as_folder(tmp_path / "a.zip") as folder:
        assert (folder / "Forêt/é.jpg").read_text() == "gull"


@pytest.mark.parametrize("key", ["sha256", "method", "backbone", "temperature", "lift"])
@pytest.mark.parametrize("value", [[1], "x"])
def test_a_card_of_the_wrong_shape_gets_a_message(tmp_path, key, value):
    model = shutil.copytree(Path(__file__).parent / "stored_models/version1-features", tmp_path / "model")
    (model / "model.json").write_text(json.dumps(json.loads((model / "model.json").read_text()) | {key: value}))
    with pytest.raises(InputError, match=r"damaged|backbone\.safetensors is missing"):
        everylabel.predict(model, np.load(model / "features.npy"))


def test_the_encoding_reaches_answers_that_excel_has_saved(tmp_path):
    (tmp_path / "answers.csv").write_bytes("image;label\na.jpg;hérisson\n".encode("cp1252"))
    with reading_as("cp1252"):
        assert read_answers(tmp_path).label.tolist() == ["hérisson"]
