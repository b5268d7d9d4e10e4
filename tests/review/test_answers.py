"""What a fit makes of answers.csv."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.answers import record_answer

from everylabel import InputError
from everylabel.common.spreadsheet import write_csv
from everylabel.model.answers import read_answers, with_answers
from everylabel.model.fit import FitOptions, fit
from everylabel.model.options import options_for
from everylabel.studies.datasets.formats.table import read_hierarchy
from everylabel.survey.image_finder import ImageFinder
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources

#   bird ─┬─ gull ─┬─ mew
#         │        └─ herring
#         └─ duck ─── teal
HIERARCHY = "child,parent\ngull,bird\nduck,bird\nmew,gull\nherring,gull\nteal,duck\n"


def write_data(folder, contents, *, files=True, features=False, names=None):
    """An image per number in `contents`, which is its shade and its features."""
    names = names or [f"{row}.png" for row in range(len(contents))]
    for old in [*folder.rglob("*.png"), *folder.glob("*.npy")]:
        old.unlink()
    for name, content in zip(names, contents, strict=True) if files else ():
        (folder / name).parent.mkdir(exist_ok=True)
        Image.new("L", (2, 2), content).save(folder / name)
    if features:
        np.save(folder / "features.npy", np.outer(contents, [1, 2]) * features)
    (folder / "hierarchy.csv").write_text(HIERARCHY)
    pd.DataFrame({"image": names, "label": "gull"}).to_csv(folder / "labels.csv", index=False)


def read(folder):
    tree = read_hierarchy(folder)
    return tree, read_survey(Sources(folder), tree)


def answer(folder, row, label, reviewer="Ada", **further):
    """With digests, as the review page saves it."""
    _, table = read(folder)
    record_answer(folder, table.metadata.image.iloc[row], label, reviewer, **ImageFinder(table).digests(row), **further)


def used(folder):
    """Leaves its sheets in the folder, as a fit does."""
    answered = with_answers(*read(folder), folder, skip_unknown=False)
    for name, sheet in answered.sheets.items():
        write_csv(folder / name, sheet)
    return answered


def labels(folder):
    answered = used(folder)
    return [answered.tree.nodes[node] for node in answered.survey.labels]


@pytest.mark.parametrize("has_digests", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {}),
        ({"files": False, "features": 1}, {"files": False, "features": 1}),
        ({"features": 1}, {"files": False, "features": 1}),
        ({"features": 1}, {"features": 3}),  # other features, as from another backbone
        ({}, {"names": ["moved/a.png", "moved/b.png", "moved/c.png"]}),
    ],
)
def test_answers_follow_their_images_through_a_renumbering(tmp_path, caplog, has_digests, before, after):
    write_data(tmp_path, [10, 20, 30, 40], **before)
    if has_digests:
        answer(tmp_path, 0, "mew")
        answer(tmp_path, 1, "teal")
    else:
        (tmp_path / "answers.csv").write_text("image,label\n0.png,mew\n1.png,teal\n")
    assert labels(tmp_path) == ["mew", "teal", "gull", "gull"]
    write_data(tmp_path, [30, 40, 10], **after)
    for _ in range(2):
        assert labels(tmp_path) == ["gull", "gull", "mew"]
    assert 'line 3: "1.png" is n' in caplog.text


def test_of_two_copies_of_an_image_the_named_one_has_the_answer(tmp_path):
    write_data(tmp_path, [10, 10])
    answer(tmp_path, 1, "mew")
    assert labels(tmp_path) == ["gull", "mew"]


def test_answers_off_the_list_add_classes(tmp_path):
    write_data(tmp_path, range(7))
    answer(tmp_path, 0, "", off_list="unlisted", unlisted_name="Little Gull")
    answer(tmp_path, 1, "mew", off_list="unlisted", unlisted_name="little  gull")
    answer(tmp_path, 2, "duck", off_list="unlisted")
    answer(tmp_path, 3, "", off_list="unlisted", unlisted_name="Heron")
    answer(tmp_path, 4, "", off_list="Unusable")
    answer(tmp_path, 5, "", off_list="unlisted", unlisted_name="TEAL")  # as if it had been added to the list since
    new = {"Little Gull": "gull", "duck (other)": "duck", "Heron": "bird", "nothing to see, or unusable": "bird"}
    assert labels(tmp_path) == ["Little Gull", *new, "teal", "gull"]
    assert set(used(tmp_path).tree.edges()) == {*read(tmp_path)[0].edges(), *new.items()}


def test_only_answers_outside_a_grid_are_trusted(tmp_path):
    write_data(tmp_path, range(3))
    for row, mode in enumerate(["", "audit", "grid"]):
        answer(tmp_path, row, "teal", mode=mode)
    assert read_answers(tmp_path)["mode"].tolist() == ["single", "audit", "grid"]
    annotations = used(tmp_path).survey.annotations
    assert annotations.image[annotations.is_trusted].tolist() == [0, 1]
    assert annotations.annotators[annotations.annotator[-1]] == "Ada (grid review)"
    (tmp_path / "answers.csv").write_text("image,label,mode\n0.png,teal,quick\n")
    with pytest.raises(InputError, match='line 2: the column mode says "quick"'):
        read_answers(tmp_path)


def test_headers_may_be_typed_in_words(tmp_path):
    (tmp_path / "answers.csv").write_text("Image;Label;Off list;Unlisted Name\na.jpg;;Unlisted;Heron\n")
    assert read_answers(tmp_path)[["off_list", "unlisted_name"]].to_numpy().tolist() == [["unlisted", "Heron"]]


def test_a_fit_learns_an_unlisted_class_and_keeps_its_options(survey):
    data, model, _ = survey
    (model / "next.csv").unlink()
    sheet, features = pd.read_csv(data / "labels.csv"), np.load(data / "features.npy")
    strangers = [48, 49, 52, 53, 56, 57]  # labelled Larus
    features[strangers] = np.random.default_rng(0).normal(9 * np.eye(8)[6], size=(6, 8))
    np.save(data / "features.npy", features)
    for name in sheet.image[strangers[:4]]:
        record_answer(model, name, "Larus", "Ada", off_list="unlisted", unlisted_name="Larus minutus")
    refined = fit(data, model, FitOptions(prune=True, next_images=3, trust=[sheet.annotator[0]])).refined
    assert np.flatnonzero(refined.best_leaf == "Larus minutus").tolist() == strangers
    assert options_for(model, {}) == FitOptions(prune=True, trust=(sheet.annotator[0],))


def test_an_answer_that_is_an_images_only_label_is_shown_as_given(tmp_path):
    write_data(tmp_path, [1, 2, 3])
    (tmp_path / "labels.csv").write_text("image,label\n0.png,Gull\n")
    answer(tmp_path, 2, "teal")
    assert used(tmp_path).survey.metadata.label.tolist() == ["Gull", "", "teal"]
