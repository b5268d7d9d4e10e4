"""Whatever the pixel format, the network gets the picture that a viewer shows."""

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image
from pillow_heif import from_pillow

from everylabel.features.images import inspect_images, open_image

RAMP = np.arange(256).reshape(16, 16)
COLOURS = np.stack([RAMP, 255 - RAMP, RAMP.T], axis=-1)


def seen(path):
    return np.array(open_image(path)).astype(int)


@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [
        pytest.param(1, 0, "uint16", id="8 bits in 16"),
        pytest.param(4, 0, "uint16", id="10 bits in 16"),
        pytest.param(16, 0, "uint16", id="12 bits in 16"),
        pytest.param(64, 0, ">u2", id="14 bits in 16"),
        pytest.param(2, 29_000, "uint16", id="counts of a thermal camera"),
        pytest.param(257, 0, "int32", id="16 bits in 32"),
        pytest.param(10, -1000, "int32", id="signed"),
        pytest.param(1 / 255, 0, "float32", id="floats to 1"),
        pytest.param(1, 0, "float32", id="floats to 255"),
        pytest.param(1e-6, 0, "float32", id="faint floats"),
        pytest.param(0.1, 280, "float32", id="kelvins"),
    ],
)
def test_a_deep_grey_tiff_looks_like_its_eight_bit_copy(tmp_path, factor, offset, dtype):
    Image.fromarray((RAMP * factor + offset).astype(dtype)).save(tmp_path / "a.tif")
    assert seen(tmp_path / "a.tif")[..., 0] == pytest.approx(RAMP, abs=1)


def test_a_dim_picture_of_sixteen_bits_is_not_brightened(tmp_path):
    Image.fromarray((RAMP // 2 * 257).astype("uint16")).save(tmp_path / "a.png")
    assert np.array_equal(seen(tmp_path / "a.png")[..., 0], RAMP // 2)


@pytest.mark.parametrize(("fill", "tags"), [(np.nan, {}), (-3.4e38, {}), (-9999, {42113: "-9999"})])
def test_pixels_without_data_are_black_and_leave_the_rest_visible(tmp_path, fill, tags):
    Image.fromarray(np.where(RAMP < 16, fill, RAMP / 255).astype("float32")).save(tmp_path / "a.tif", tiffinfo=tags)
    assert np.array_equal(seen(tmp_path / "a.tif")[..., 0], np.where(RAMP < 16, 0, RAMP))


def test_a_picture_without_any_data_is_a_fault(tmp_path):
    Image.fromarray(np.full((4, 4), np.nan, "float32")).save(tmp_path / "a.tif")
    assert "corrupt" in inspect_images([tmp_path / "a.tif"])[1][0]


def write_png(path, values):
    """Pillow writes no colour of 16 bits."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 16, 16, 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


def write_tiff(path, values, *, dtype="<u2", deflate=False, photometric=2):
    data = zlib.compress(values.astype(dtype).tobytes()) if deflate else values.astype(dtype).tobytes()
    tags = {256: 16, 257: 16, 258: 8 * np.dtype(dtype).itemsize, 259: 8 if deflate else 1, 262: photometric}
    tags |= {273: 8, 277: values.size // 256, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", 8) + entries + bytes(4))


@pytest.mark.parametrize("factor", [1, 16, 257])
@pytest.mark.parametrize("write", [write_png, write_tiff, lambda *both: write_tiff(*both, deflate=True)])
def test_deep_colour_looks_like_its_eight_bit_copy(tmp_path, write, factor):
    write(tmp_path / "a", COLOURS * factor)
    assert seen(tmp_path / "a") == pytest.approx(COLOURS, abs=1)
    assert inspect_images([tmp_path / "a"])[1] == [""]


def test_unsigned_integers_of_32_bits_do_not_wrap_around(tmp_path):
    write_tiff(tmp_path / "a.tif", RAMP * 0x01010101, dtype="<u4", photometric=1)
    assert np.array_equal(seen(tmp_path / "a.tif")[..., 0], RAMP)


def test_a_deep_tiff_in_which_zero_is_white_is_no_negative(tmp_path):
    write_tiff(tmp_path / "a.tif", RAMP * 257, photometric=0)
    assert np.array_equal(seen(tmp_path / "a.tif")[..., 0], 255 - RAMP)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_black_ink_on_a_transparent_ground_is_seen_on_white(tmp_path, mode):
    drawing = Image.new(mode, (16, 16))
    drawing.putalpha(Image.fromarray(RAMP.astype("uint8")))
    drawing.save(tmp_path / "a.png")
    assert seen(tmp_path / "a.png")[..., 0] == pytest.approx(255 - RAMP, abs=1)


def test_a_sideways_heic_is_turned_once(tmp_path):
    photograph = Image.fromarray(COLOURS.repeat(4, axis=0).repeat(8, axis=1).astype("uint8"))
    upright = np.array(photograph.transpose(Image.Transpose.ROTATE_270))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    from_pillow(photograph).save(tmp_path / "a.heic", quality=95, exif=exif.tobytes())
    assert np.abs(seen(tmp_path / "a.heic") - upright).mean() < 4
