"""What a survey takes from its folder: the images, and their labels, cameras, times and bursts."""

import struct

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from everylabel import InputError
from everylabel.common.file_names import list_images
from everylabel.report.wording import summarise
from everylabel.survey.capture import read_stamp
from everylabel.survey.reading import read_survey, stated_capture
from everylabel.survey.sources import Sources

TAG = ExifTags.Base
HIERARCHY = "family,species,common name\nCanidae,Vulpes vulpes,fox\nMustelidae,Meles meles,badger"


@pytest.fixture
def shoot(tmp_path):
    """Saves a photograph, taken so many seconds after midnight on 1 May 2025."""

    def shoot(name, seconds=None, **tags):
        exif = Image.Exif()
        if seconds is not None:
            time = pd.Timestamp("2025-05-01") + pd.Timedelta(seconds=seconds)
            tags["DateTimeOriginal"] = time.strftime("%Y:%m:%d %H:%M:%S")
        for tag, value in tags.items():
            (exif if tag == "DateTime" else exif.get_ifd(ExifTags.IFD.Exif))[TAG[tag]] = value
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / name, exif=exif)
        return tmp_path / name

    return shoot


@pytest.fixture
def read(tmp_path):
    """Writes these tables, and gives the survey and its columns by image, with each label's class in `node`."""

    def read(**tables):
        tables.setdefault("hierarchy", HIERARCHY)
        for stem, text in tables.items():
            (tmp_path / f"{stem}.csv").write_text(text)
        tree = Sources(tmp_path).hierarchy()
        survey = read_survey(Sources(tmp_path), tree)
        columns = survey.metadata.assign(node=np.array(tree.nodes)[survey.labels], held_with=survey.groups)
        columns.attrs["summary"] = summarise(tree, survey, 8)
        return columns.set_index("image")

    return read


def test_labels_only_add_to_the_images_however_they_name_them(shoot, read, tmp_path):
    for name in ("a", "b", "c", "d"):
        shoot(f"images/{name}.jpg")
    survey = read(labels=f"image,label\nC.JPG,fox\n{tmp_path}/images/b.jpg,badger")
    assert survey.label.tolist() == ["fox", "badger", "", ""]
    assert survey.index[2:].tolist() == ["images/a.jpg", "images/d.jpg"]


def test_a_listing_or_features_limit_the_images_and_say_what_that_leaves_out(shoot, read, tmp_path, caplog):
    shoot("a.jpg"), shoot("card 2/b.jpg")
    np.save(tmp_path / "features.npy", np.ones((1, 2)))
    assert read(labels="image,label\na.jpg,fox").index.tolist() == ["a.jpg"]
    assert '"card 2/b.jpg" has no row in features.npy' in caplog.text
    (tmp_path / "features.npy").unlink()
    assert read(images="image\na.jpg").index.tolist() == ["a.jpg"]
    assert '"card 2/b.jpg" is not in images.csv' in caplog.text


def test_a_folder_labels_the_images_that_have_no_row(shoot, read):
    for name in ("Canidae/1", "Canidae/Fox/2", "north/meles_meles/3", "fox/4", "fox/5", "north/6"):
        shoot(f"{name}.jpg")
    survey = read(labels="image,label\n4.jpg,badger\n5.jpg,").sort_index(key=lambda names: names.str[-5])
    assert survey.node.tolist() == ["Canidae", "Vulpes vulpes", "Meles meles", "Meles meles", "(root)", "(root)"]
    assert "labelled by the name of their folder: 3" in survey.attrs["summary"]


def test_a_misspelt_class_folder_is_reported_and_is_no_camera(shoot, read, caplog):
    for folder in ("north/fox", "north/Canidae", "north/badgr", "south"):
        shoot(f"{folder}/1.jpg")
    assert read().loc["north/badgr/1.jpg", ["label", "group"]].tolist() == ["", "north"]
    assert 'The folder "badgr" is not in the hierarchy. Did you mean "badger"?' in caplog.text


def test_a_link_to_a_missing_drive_is_refused(shoot, tmp_path):
    shoot("site_a/1.jpg")
    (tmp_path / "notes.txt").symlink_to("gone.txt")
    assert list_images(tmp_path) == ["site_a/1.jpg"]
    (tmp_path / "site_b").symlink_to("../unmounted")
    with pytest.raises(InputError, match=r"site_b is a link to .*unmounted, which does not exist"):
        list_images(tmp_path)


def test_a_camera_is_its_folders_without_cards_dates_and_classes(shoot, read):
    cameras = {
        "images/north/DCIM/100MEDIA": "north",
        "north/card 2/DCIM/101_BTCF": "north",
        "north/2025-06-01/fox": "north",
        "river/cam 1": "river/cam 1",
        "2001": "2001",
        "DCIM/100RECNX": "",
    }
    for folder in cameras:
        shoot(f"{folder}/1.jpg")
    assert read().group.to_dict() == {f"{folder}/1.jpg": camera for folder, camera in cameras.items()}


def test_a_new_card_joins_the_group_that_the_table_gives_its_camera(shoot, read):
    for name in ("a/1", "a/card2/2", "b/3", "b/4", "b/5", "c/6"):
        shoot(f"{name}.jpg")
    survey = read(labels="image,label,group\n1,fox,Oak\n3,fox,x\n4,badger,y")
    assert survey.group.tolist() == ["Oak", "x", "y", "Oak", "", "c"]


def test_folders_of_one_class_each_are_no_cameras(shoot, read):
    names = [f"{folder}/{number}.jpg" for folder in ("001.Red_Fox", "002.Brock") for number in range(3)]
    for name in names:
        shoot(name)

    def groups(labels):
        return set(read(labels=pd.DataFrame({"image": names, "label": labels}).to_csv(index=False)).group)

    assert groups(["fox"] * 3 + ["badger"] * 3) == {""}
    assert groups(["fox"] * 5 + ["badger"]) == {"001.Red_Fox", "002.Brock"}


@pytest.mark.parametrize(("cameras", "units"), [(2, 4), (5, 5)])
def test_cameras_are_held_out_whole_once_each_fold_can_have_one(shoot, read, cameras, units):
    for camera in range(cameras):
        shoot(f"cam{camera}/fox/1.jpg"), shoot(f"cam{camera}/badger/2.jpg")
    assert read().held_with.nunique() == units


def test_a_burst_is_one_cameras_frames_within_seconds(shoot, read):
    shoot("north/DCIM/100MEDIA/b.jpg", -2), shoot("north/DCIM/100MEDIA/c.jpg", 1), shoot("north/DCIM/101MEDIA/a.jpg", 5)
    shoot("north/later.jpg", 30), shoot("north/other-device.jpg", 1, BodySerialNumber="B"), shoot("south/a.jpg", 1)
    for name in ("unset", "unset-too"):
        shoot(f"north/{name}.jpg", DateTimeOriginal="0000:00:00 00:00:00")
    survey = read()
    in_burst = survey.sequence[survey.sequence != ""]
    assert in_burst.index.str.contains("DCIM").tolist() == [True] * 3
    assert set(in_burst) == {"north/DCIM/100MEDIA/b.jpg"}
    assert survey.time[["north/DCIM/100MEDIA/b.jpg", "north/unset.jpg"]].tolist() == ["2025-04-30 23:59:58", ""]
    assert "by their EXIF tags: 6 (2025-04-30 to 2025-05-01)" in survey.attrs["summary"]
    assert "Bursts, by the times: 1, with 3 images" in survey.attrs["summary"]


@pytest.mark.parametrize(
    ("seconds", "framed"),
    [([0] * 5, 0), ([0] * 11 + [60, 60], 2), ([0, 0, 0, 60, 61], 5), (range(0, 260, 4), 0)],
    ids=["stopped throughout", "stopped for a while", "three in a second", "time lapse"],
)
def test_a_stopped_clock_makes_no_burst(shoot, read, seconds, framed):
    for number, second in enumerate(seconds):
        shoot(f"{number}.jpg", second)
    assert (read().sequence != "").sum() == framed


def test_the_tables_time_and_sequence_come_before_the_photographs(shoot, read):
    for name, seconds in {"a": 0, "b": 1, "c": 100, "d": 101}.items():
        shoot(f"{name}.jpg", seconds)
    survey = read(labels="image,label,time\na,fox,2024-01-02 10:00:00\nb,fox,2024-01-02 11:00:00\nc,fox,2024-01-02")
    assert survey.time.tolist()[1:3] == ["2024-01-02 11:00:00", "2025-05-01 00:01:40"]
    assert survey.sequence.tolist() == ["", "", "c.jpg", "c.jpg"]
    assert read(labels="image,label,sequence\na,fox,1\nb,fox,2").sequence.tolist() == ["1", "2", "c.jpg", "c.jpg"]


@pytest.mark.parametrize(
    ("typed", "time"),
    [
        *[
            (typed, "2025-05-31 18:04:09")
            for typed in (
                *("2025-05-31T18:04:09+02:00", "2025-05-31 18:04:09.250 UTC", "2025:05:31 18:04:09"),
                *("31/05/2025 18:04:09", "5/31/25 6:04:09 PM", "31-May-2025 18:04:09", '"May 31, 2025, 6:04:09 pm"'),
            )
        ],
        ("01.05.2025 18:04", "2025-05-01 18:04:00"),
        ("45808.75", "2025-05-31 18:00:00"),
        ("2025/5/1", "2025-05-01"),
        *[(typed, "") for typed in ("01/05/2025 18:04", "18:04:09", "dusk", "12", "2025-13-01 10:00")],
    ],
)
def test_a_typed_time_is_read_or_reported_but_never_guessed(read, caplog, typed, time):
    assert read(labels=f"image,label,time\na,fox,{typed}\nb,fox,NA").time.tolist() == [time, ""]
    assert ("is not used" in caplog.text) == (not time)


def test_a_date_may_have_its_own_column_and_follows_the_other_dates(read):
    survey = read(labels="image,label,date,time\na,fox,01/05/2025,8:04\nb,fox,13/05/2025,23:00:01")
    assert survey.time.tolist() == ["2025-05-01 08:04:00", "2025-05-13 23:00:01"]


def test_the_times_of_labels_are_not_those_of_photographs(read, caplog):
    rows = ["a,fox,2025-05-01 10:00:00", "b,fox,2025-05-01 10:00:02", "a,fox,2025-05-02 09:00:00"]
    survey = read(labels="\n".join(["image,label,time", *rows]))
    assert not survey[["time", "sequence"]].to_numpy().any()
    assert 'line 4: "a" has another time' in caplog.text


@pytest.mark.parametrize(
    "note",
    [
        b"\x01\xf1\x03\0".ljust(22, b"\0") + struct.pack("<6H", 9, 4, 18, 5, 31, 2025),
        b"\x01\xf1\x03\0".ljust(22, b"\0") + struct.pack(">6H", 9, 4, 18, 5, 31, 2025),
        b"RECONYXUF".ljust(59, b"\0") + struct.pack("<5BH", 9, 4, 18, 31, 5, 2025),
        b"RECONYXH2".ljust(62, b"\0") + struct.pack("<6H", 9, 4, 18, 31, 5, 2025),
    ],
    ids=["HyperFire", "big-endian", "UltraFire", "HyperFire 2"],
)
def test_a_reconyx_keeps_its_time_in_the_maker_note(shoot, note):
    edited = {"DateTime": "2026:01:01 12:00:00"}
    assert read_stamp(shoot("a.jpg", MakerNote=note, **edited))[0] == "2025-05-31 18:04:09"
    assert read_stamp(shoot("cut.jpg", MakerNote=note[:-3], **edited))[0] == "2026-01-01 12:00:00"


def test_a_sheet_names_new_images_bursts_as_loosely_as_labels_name_images(shoot, tmp_path):
    for name in "abc":
        shoot(f"images/{name}.jpg")
    (tmp_path / "Images.csv").write_text("Image;Sequence\nA.JPG;Burst 1\nb;burst 1\nimages/c.jpg;NA\n")
    sequences = stated_capture(tmp_path).sequence
    assert sequences.to_dict() == {"images/a.jpg": "Burst 1", "images/b.jpg": "Burst 1", "images/c.jpg": ""}


def test_a_column_of_folders_goes_before_each_name_that_lacks_it(shoot, read):
    files = ["north/1.jpg", "south/1.jpg", "south/b/1.jpg", "images/west/1.jpg"]
    for file in files:
        shoot(file)
    rows = ["1.jpg,north,fox", "1.jpg,south,fox", "b/1.jpg,south,fox", "images/west/1.jpg,west,fox"]
    assert read(labels="\n".join(["image,RelativePath,label", *rows])).index.tolist() == files
