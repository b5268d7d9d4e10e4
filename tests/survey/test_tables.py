import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from everylabel import InputError
from everylabel.annotations.holdout import assign_folds
from everylabel.studies.datasets.formats.table import read_hierarchy
from everylabel.survey.paths import find_files
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources

HIERARCHY = "genus,species,common name\nLarus,fuscus,Möwe\nLarus,canus,\n"
LABELS = "image,label,split,group\na.jpg,Möwe,train,7\nb.jpg,Larus sp.,,7.0\nc.jpg,canus,TEST,\n"


@pytest.fixture
def read(tmp_path):
    def read(labels, save=str.encode, **options):
        (tmp_path / "hierarchy.csv").write_bytes(save(HIERARCHY))
        (tmp_path / "labels.csv").write_bytes(save(labels))
        tree = read_hierarchy(tmp_path)
        table = read_survey(Sources(tmp_path), tree, **options)
        return table, [tree.nodes[label] for label in table.labels]

    return read


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: ("Survey, spring\n\n" + text.replace("\n", "\n,,\n\n")).encode(),
        lambda text: ('"' + text.strip().replace(",", '";"').replace("\n", '"\n"') + '"').encode(),
    ],
    ids=["clean", "semicolons and BOM", "UTF-16", "title and empty rows", "all quoted"],
)
def test_both_sheets_read_the_same_however_saved(read, save):
    table, labels = read(LABELS, save)
    assert labels == ["Larus fuscus", "Larus", "Larus canus"]
    assert table.is_test.tolist() == [False, False, True]
    assert table.groups[0] == table.groups[1] != table.groups[2]


def test_unknown_labels_stop_with_suggestions_or_are_skipped_with_their_features(read, tmp_path):
    labels = "image,label\na,Larus fusscus\nb,Larus canus\nc,Lars sp.\nd,Larus\n"
    with pytest.raises(InputError, match=r'(?s)line 2.*mean "Larus fuscus".*line 4.*mean "Larus".*--skip-unknown'):
        read(labels)
    np.save(tmp_path / "features.npy", np.arange(4)[:, None])
    table, kept = read(labels, skip_unknown=True)
    assert kept == ["Larus canus", "Larus"]
    assert table.images.given_features().tolist() == [[1], [3]]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.zeros((2, 4)), "has 2 rows and labels.csv has 3"),
        (np.array([[0.0], [np.nan], [0]]), "row 1"),
        (np.zeros(3), "a row per image"),
        (np.array([[None]] * 3), "not an array of numbers"),
    ],
)
def test_bad_features_are_refused(read, tmp_path, features, message):
    np.save(tmp_path / "features.npy", features)
    with pytest.raises(InputError, match=message):
        read(LABELS)


def test_two_spellings_of_one_file_are_one_image(read, tmp_path):
    (tmp_path / "a.jpg").touch()
    assert read("image,label\na.jpg,Larus\nA.JPG,Larus\n")[0].annotations.per_image.tolist() == [2]


@pytest.fixture
def find(tmp_path):
    for name in ("Gull.JPG", "12.png", "cam1/x.jpg", "cam2/x.jpg", "cam2/only.jpg", "mo\u0308we.jpg"):
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).touch()
    return lambda name: find_files(tmp_path, [name], ["line 2"])[0]


@pytest.mark.parametrize(
    ("typed", "file"),
    [
        *[(typed, "Gull.JPG") for typed in ("gull.jpg", "Gull", "./Images/gull.jpg", r"C:\Users\me\pics\Gull.JPG")],
        *[(typed, "cam2/x.jpg") for typed in (r"cam2\x.jpg", "CAM2/X.jpg", "/no/such/disk/cam2/x.jpg")],
        ("12.0", "12.png"),
        ("only.jpg", "cam2/only.jpg"),
        ("möwe.jpg", "mo\u0308we.jpg"),
    ],
)
def test_files_are_found_as_people_name_them(find, typed, file):
    assert find(typed) == f"images/{file}"


def test_another_folders_file_never_stands_in(find):
    assert find("cam1/only.jpg") == "cam1/only.jpg"
    with pytest.raises(InputError, match=r"could be images/cam1/x\.jpg or images/cam2/x\.jpg"):
        find("x.jpg")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 12)), min_size=1))
def test_folds_never_split_a_group(rows):
    labels, groups = np.array(rows).T
    folds = assign_folds(labels, labels > 2, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_a_leafs_few_precise_labels_go_to_different_folds():
    labels = np.r_[np.repeat(np.arange(1, 21), 3), np.zeros(200, int)]
    folds = assign_folds(labels, labels > 0, np.arange(len(labels)))
    assert all(len(set(folds[labels == leaf])) == 3 for leaf in range(1, 21))


@pytest.mark.parametrize(
    "footer", ["Total: 120", "\nTOTAL,3,,", ",Total images,3", "(3 rows)", "Grand Total\nSource: our survey, 2024"]
)
def test_a_footer_is_neither_an_image_nor_a_taxon(read, tmp_path, caplog, footer):
    np.save(tmp_path / "features.npy", np.eye(3))
    table, _ = read(LABELS, lambda text: (text + footer).encode())
    assert table.images.names == ["a.jpg", "b.jpg", "c.jpg"]
    assert read_hierarchy(tmp_path).leaves == ["Larus canus", "Larus fuscus"]
    assert "is taken for a footer" in caplog.text


@pytest.mark.parametrize("image", ["total.jpg", "Total eclipse 2", "120", "cam: 4", "total_1"])
def test_a_last_image_without_a_label_is_no_footer(read, image):
    assert read(LABELS + "\n" + image)[0].images.names[3:] == [image]


def test_a_footer_in_other_words_is_pointed_out(read, tmp_path):
    np.save(tmp_path / "features.npy", np.eye(3))
    with pytest.raises(InputError, match='on line 5, is "Checked by Ann"'):
        read(LABELS + "Checked by Ann")
