import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from PIL.PngImagePlugin import PngInfo
from support.generated import write_awkward_images, write_table

from everylabel import InputError
from everylabel.features.image_set import ImageSet
from everylabel.features.images import inspect_images, open_image
from everylabel.studies.datasets.formats import table


def test_cmyk_grey_and_misnamed_files_come_out_as_rgb(tmp_path):
    paths = [tmp_path / f"{number}.JPEG" for number in range(4)]
    write_awkward_images(paths)
    Image.fromarray(np.full((14, 20), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    for path in [*paths, tmp_path / "deep.png"]:
        assert np.array(open_image(path)) == pytest.approx(np.full((14, 20, 3), 128), abs=2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(10))
def test_a_photograph_is_turned_upright_as_pillow_turns_it(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"sideways.{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 40, 3), dtype=np.uint8)).save(path, exif=exif)
    assert np.array_equal(open_image(path), ImageOps.exif_transpose(Image.open(path)))


def exif_with(*entries):
    """Sideways, and with these (tag, type, count, value)."""
    packed = [struct.pack("<HHI4s", *entry) for entry in ((0x0112, 3, 1, b"\6"), *entries)]
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(packed)) + b"".join(packed) + bytes(4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("exif", "size"),
    [
        (exif_with((0x011A, 2, 3, b"72")), (20, 40)),  # a resolution as text
        (exif_with((0x010F, 11, 1, b"\0\0\x80?")), (20, 40)),  # a maker as a float
        (exif_with((0x8769, 4, 1, b"\xff\xff")), (20, 40)),  # more tags, past the end
        (b"Exif\0\0not TIFF at all", (40, 20)),
    ],
    ids=range(4),
)
def test_odd_exif_does_not_spoil_a_photograph(tmp_path, exif, size):
    Image.new("RGB", (40, 20)).save(tmp_path / "odd.jpg", exif=exif)
    assert open_image(tmp_path / "odd.jpg").size == size


def jpeg_of(path, width, height):
    """Only the header has this size. The decoder fills the rest with grey."""
    Image.new("L", (16, 16)).save(path)
    before, marker, after = path.read_bytes().partition(b"\xff\xc0\0\x0b\x08")
    path.write_bytes(before + marker + struct.pack(">HH", height, width) + after[4:])
    return path


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_jpeg_opens_and_a_larger_image_is_told_the_limit(tmp_path, monkeypatch):
    assert open_image(jpeg_of(tmp_path / "phone.jpg", 16320, 12240), at_least=224).size == (2040, 1530)
    Image.new("L", (2000, 2000)).save(tmp_path / "scan.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10**6)
    faults = inspect_images([jpeg_of(tmp_path / "mosaic.jpg", 30000, 20000), tmp_path / "scan.png"])[1]
    assert faults == ["is past the limit of 500 megapixels for a JPEG, or 2 for other kinds"] * 2


@pytest.mark.parametrize("fault", ["missing", "corrupt"])
def test_a_broken_image_is_named_with_its_line(tmp_path, fault):
    folder = write_table(tmp_path, count=8)
    for name in ("2.jpg", "4.jpg"):
        path = folder / "images" / name
        path.unlink() if fault == "missing" else path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(InputError, match=rf'labels.csv, line 4: the image "images/2.jpg" is {fault}.*1 more'):
        table.read_samples(folder, table.read_hierarchy(folder))[0].images.checked()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}])
def test_a_jpeg_may_lack_its_end_marker_but_no_part_of_its_picture(tmp_path, options):
    for seed in range(8):
        pixels = np.random.default_rng(seed).integers(0, 256, (70, 90, 3), np.uint8)
        Image.fromarray(pixels).save(path := tmp_path / "a.jpg", **options)
        whole, content = open_image(path), path.read_bytes()
        path.write_bytes(content[:-2])
        assert open_image(path).tobytes() == whole.tobytes()
        for share in (0.3, 0.6, 0.9):
            path.write_bytes(content[: int(share * len(content))])
            assert "corrupt" in inspect_images([path])[1][0]


def test_a_valid_image_is_not_called_corrupt_for_its_size_or_its_metadata(tmp_path, monkeypatch):
    (notes := PngInfo()).add_text("history", "edited " * 10**6, zip=True)
    Image.new("I;16", (8, 8)).save(path := tmp_path / "a.png", pnginfo=notes)
    assert inspect_images([path])[1] == [""]
    monkeypatch.setattr("everylabel.features.images.as_seen", lambda *_: np.empty(2**60, np.uint8))
    assert inspect_images([path])[1] == ["is too large for the memory that is free"]


def test_a_set_too_large_to_decode_is_still_found_and_measured(tmp_path, monkeypatch):
    monkeypatch.setattr("everylabel.features.image_set.MAX_DECODED_IN_CHECK", 0)
    images = ImageSet(tmp_path, ["a.jpg"])
    with pytest.raises(InputError, match="is missing"):
        images.checked()
    (tmp_path / "a.jpg").touch()
    with pytest.raises(InputError, match="is empty"):
        images.checked()
    (tmp_path / "a.jpg").write_text("no image")
    digest = images.checked().digest
    (tmp_path / "a.jpg").write_text("no image either")
    assert images.checked().digest != digest
