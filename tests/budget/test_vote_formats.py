import json

import numpy as np
import pytest

from everylabel.common.messages import InputError
from everylabel.studies.datasets.formats.votes import DCIC, read_voted_images

CLEAN = "image,label,annotator\na.png,café,Ann\na.png,dog,Bob\nb.png,dog,Ann\n"
VOTES = [("a.png", "café", "Ann"), ("a.png", "dog", "Bob"), ("b.png", "dog", "Ann")]


def read(folder, votes, images=None):
    (folder / "votes.csv").write_bytes(votes if isinstance(votes, bytes) else votes.encode())
    if images:
        (folder / "images.csv").write_text(images)
    voted = read_voted_images(folder)
    own = voted.votes
    names = [None] * len(own) if own.annotator is None else [own.annotators[number] for number in own.annotator]
    return [
        (voted.names[row], own.classes[label], who) for row, label, who in zip(own.image, own.label, names, strict=True)
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Our votes,,\n,,\n" + CLEAN.replace("image,label", "Image , LABEL") + ",,\n",
        CLEAN + "b.png,,Bob\nb.png,N/A,Cy\n",
    ],
)
def test_votes_read_the_same_however_they_were_saved(tmp_path, saved):
    assert read(tmp_path, saved) == VOTES


def test_labels_that_differ_in_case_or_spaces_are_merged_and_reported(tmp_path, caplog):
    found = read(tmp_path, "image,label\na,sea lion\nb,Sea  Lion\nc,sea lion\nd,sealion\ne,seal\n")
    assert [label for _, label, _ in found] == [*["sea lion"] * 4, "seal"]
    assert 'line 3: the labels "Sea  Lion", "sealion" and "sea lion" differ only in' in caplog.text


def test_of_repeated_votes_by_one_annotator_the_last_counts_and_they_are_reported(tmp_path, caplog):
    assert read(tmp_path, CLEAN.replace("\n", "\nb.png,café,ann\n", 1)) == VOTES
    assert 'line 2: "Ann" votes on "b.png" again' in caplog.text


def test_votes_without_a_name_all_count(tmp_path):
    assert read(tmp_path, CLEAN + "b.png,dog,\nb.png,dog,\n") == VOTES + [("b.png", "dog", "(unnamed)")] * 2


def test_plus_and_minus_are_classes_and_ids_survive_a_spreadsheet(tmp_path):
    assert read(tmp_path, "image,label\n7,+\n8,-\n", "image\n007\n008\n") == [("007", "+", None), ("008", "-", None)]


@pytest.mark.parametrize(
    ("votes", "images", "message"),
    [
        (CLEAN, "image\na.png\nb.jpg\n", r'line 4: "b.png" is not in images.csv'),
        (CLEAN, "image\na.png\nb.png\na.png\n", r'images.csv, line 4: "a.png" is listed twice'),
        (CLEAN, "image,fold\na.png,1\nb.png,6\n", r'line 3: the fold is "6"'),
        (CLEAN + ",dog,Ann\n", None, "line 5: the image is empty"),
        ("image,label\n", None, "holds no vote"),
        ("image,label\na,dog\n", None, "at least two classes"),
        ("image,label\n" + "".join(f"a,note {number}\n" for number in range(2001)), None, "2,001 different labels"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_votes_get_a_message(tmp_path, votes, images, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, votes, images)


def test_a_stray_full_stop_makes_no_class(tmp_path):
    assert read(tmp_path, CLEAN.replace("dog,Bob", "dog.,Bob")) == VOTES


def test_spellings_of_one_file_share_their_votes(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("a.png", "b.png"):
        (tmp_path / "images" / name).touch()
    votes = CLEAN.replace("a.png,dog", r"C:\Bob\A.PNG,dog")
    assert read(tmp_path, votes) == VOTES
    assert read_voted_images(tmp_path).images.names == ["images/a.png", "images/b.png"]
    with pytest.raises(InputError, match=r'line 4: "A\.png" is listed twice'):
        read(tmp_path, CLEAN, "image\na.png\nb.png\nA.png\n")


def test_without_files_names_that_differ_in_case_stay_apart_and_are_reported(tmp_path, caplog):
    found = read(tmp_path, "image,label\nxY,cat\n./xY,dog\nXy,dog\n")
    assert [image for image, _, _ in found] == ["xY", "xY", "Xy"]
    assert 'line 4: "Xy" differs from an earlier image' in caplog.text


def test_features_need_a_list_of_their_rows(tmp_path):
    np.save(tmp_path / "features.npy", np.ones((2, 4)))
    with pytest.raises(InputError, match=r"needs an images\.csv"):
        read(tmp_path, CLEAN)


def read_dcic(folder, *sets):
    entries = [[{"image_path": path, "class_label": label, "x": 0} for path, label in own] for own in sets]
    (folder / "annotations.json").write_text(json.dumps([{"name": "set", "annotations": own} for own in entries]))
    return DCIC.read_voted_images(folder)


def test_dcic_counts_repeats_across_sets_and_skips_null_labels(tmp_path):
    first = [("Toy#1/fold2/b.png", "dog"), ("Toy#1/fold1/a.png", "dog"), ("Toy#1/fold3/c.png", None)]
    voted = read_dcic(tmp_path, first, [("Toy#1/fold1/a.png", "cat"), ("Toy#1/fold1/a.png", "dog")])
    assert (voted.images.names, voted.folds.tolist()) == (["fold1/a.png", "fold2/b.png"], [1, 2])
    assert (voted.votes.classes, voted.votes.counts.tolist()) == (["cat", "dog"], [[1, 2], [0, 1]])
    with pytest.raises(InputError, match="Fold 3 has no image"):
        voted.for_benchmark()


def test_bad_dcic_files_get_a_message(tmp_path):
    with pytest.raises(InputError, match="does not lie directly in one of fold1/"):
        read_dcic(tmp_path, [("Toy/fold1/../../a.png", "dog")])
    (tmp_path / "annotations.json").write_text('[{"name": "cut off"')
    with pytest.raises(InputError, match="is not a list of sets"):
        DCIC.read_voted_images(tmp_path)
