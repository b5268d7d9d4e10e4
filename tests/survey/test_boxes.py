"""boxes.csv: which box counts, what the network then sees, and that `predict` sees the same."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.generated import COLOURS, TINY_BACKBONE, write_weights

import everylabel
from everylabel import InputError
from everylabel.features.crops import open_crop
from everylabel.features.image_set import ImageSet
from everylabel.model.machine_evidence import with_box_suggestions
from everylabel.survey.model_outputs import Box, main_boxes, read_boxes
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources

HEADER = "image,x,y,width,height,score\n"


def main_boxes_in(folder, text):
    (folder / "boxes.csv").write_text(text)
    files = [f"cam/{name}.jpg" for name in "abcd"]
    images = ImageSet(folder, files)
    return {path.stem: box for path, box in main_boxes(read_boxes(Sources(folder), images, files), images).items()}


def test_the_main_box_is_the_most_confident_and_then_the_largest(tmp_path):
    rows = [
        *("a.jpg,0,0,0.9,0.9,0.5", r'D:\cam\A.JPG,0.5,0.5,"0,1",0.1,95%'),
        *("b.jpg,0,0,0.4,0.4,", "b.jpg,0,0,0.2,0.2,NA", "c.jpg,0,0,1,1,0.05", "d.jpg,NA,,,,"),
    ]
    assert main_boxes_in(tmp_path, HEADER + "\n".join(rows)) == {"a": (0.5, 0.5, 0.1, 0.1), "b": (0, 0, 0.4, 0.4)}
    assert main_boxes_in(tmp_path, "image,x,y,width,height\nd.jpg,,,,") == {}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.jpg,120,80,300,200,1", "line 2.*not in pixels"),
        ("a.jpg,0.6,0.6,0.8,0.9,1", "line 2.*top left corner, width"),
        ("a.jpg,0.1,,0.2,0.2,1", "line 2.*must all be numbers"),
        ("a.jpg,0,0,1,1,80", "not a probability"),
        ("x.jpg,0,0,1,1,1", "nor is any other"),
    ],
)
def test_boxes_of_another_kind_are_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        main_boxes_in(tmp_path, HEADER + row)


@pytest.mark.parametrize(
    ("box", "corner", "size"),
    [
        (Box(0.4, 0.4, 0.1, 0.1), (77, 32), (26, 26)),  # 20 by 10 pixels around (90, 45)
        (Box(0.9, 0.0, 0.1, 0.1), (174, 0), (26, 26)),
        (Box(0.25, 0.4, 0.5, 0.2), (35, 0), (130, 100)),
    ],
    ids=["inside", "in a corner", "wider than the image is high"],
)
def test_the_crop_is_a_square_around_the_box_within_the_image(tmp_path, box, corner, size):
    y, x = np.mgrid[:100, :200]
    Image.fromarray(np.stack([x, y, 0 * x], axis=2).astype(np.uint8)).save(tmp_path / "a.png")
    crop = open_crop(tmp_path / "a.png", box, 32)
    assert (crop.getpixel((0, 0))[:2], crop.size) == (corner, size)


def write_frames(folder, count):
    """Every frame has a patch of each colour, so only its box tells which is meant. Returns the labels."""
    folder.mkdir()
    rng, names = np.random.default_rng(count), list(COLOURS)
    patches = np.repeat(np.array([*COLOURS.values()]), 60, axis=0)[None].repeat(60, axis=0)
    for row in range(count):
        Image.fromarray(rng.normal(patches, 20).clip(0, 255).astype(np.uint8)).save(folder / f"{row}.png")
    labels = pd.DataFrame({"image": [f"{row}.png" for row in range(count)], "label": names * (count // 3)})
    boxes = labels[["image"]].assign(x=labels.index % 3 / 3 + 0.1, y=0.3, width=0.13, height=0.4)
    boxes.to_csv(folder / "boxes.csv", index=False)
    return labels


def test_fit_and_predict_both_look_into_the_box(tmp_path, caplog):
    survey, new, model, cache = (tmp_path / name for name in ("survey", "new", "model", "cache"))
    write_frames(survey, 18).to_csv(survey / "labels.csv", index=False)
    (survey / "hierarchy.csv").write_text("\n".join(COLOURS))
    weights = write_weights(tmp_path / "w.safetensors")
    everylabel.fit(survey, model, backbone=TINY_BACKBONE, weights=weights, image_size=32, cache=cache)
    truth = write_frames(new, 6).label
    assert everylabel.predict(model, new, cache=cache).leaf_1.tolist() == truth.tolist()

    boxes = pd.read_csv(new / "boxes.csv")
    boxes.assign(x=boxes.x[::-1].to_numpy()).to_csv(new / "boxes.csv", index=False)  # the cache must not mix them up
    assert everylabel.predict(model, new, cache=cache).leaf_1.tolist() == truth[::-1].tolist()
    assert "fitted on boxes" not in caplog.text
    everylabel.predict(model, new / "0.png", cache=cache)
    assert "was fitted on boxes, and these photographs have none" in caplog.text


def test_only_a_box_around_a_person_withholds_its_photograph(tmp_path):
    labels = write_frames(survey := tmp_path / "survey", 18)
    labels["label"] = ["fox", "lynx", "badger"] * 6
    labels.assign(annotator="Ada", sequence=range(18)).to_csv(survey / "labels.csv", index=False)
    (survey / "hierarchy.csv").write_text("fox\nlynx\nbadger\nempty\nhuman")
    boxes = pd.read_csv(survey / "boxes.csv").assign(category=["person"] + ["animal"] * 17)
    boxes.to_csv(survey / "boxes.csv", index=False)
    backbone = {"backbone": TINY_BACKBONE, "weights": write_weights(tmp_path / "w.safetensors"), "image_size": 32}
    refined = everylabel.fit(survey, trust="Ada", cache=tmp_path / "cache", **backbone)
    assert refined.person_score.tolist() == [1] + [0] * 17


def test_no_box_is_evidence_for_empty_only_where_the_detector_has_been(tmp_path):
    for name in ("north/1.jpg", "north/2.jpg", "south/1.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "hierarchy.csv").write_text("child,parent\nfox,animal\nbadger,animal\nEmpty,\nperson,\n")
    tree = Sources(tmp_path).hierarchy()
    survey = read_survey(Sources(tmp_path), tree)
    survey.boxes[tmp_path / "north/1.jpg"] = Box(0, 0, 1, 1)
    scores = with_box_suggestions(tree, survey).suggestions[0].by_node(tree).toarray()
    expected = [[0.1, 0.6, 0.3], [0.9, 0.2 / 3, 0.1 / 3], [0, 0, 0]]
    assert scores[:, tree.index(["Empty", "animal", "person"])] == pytest.approx(np.array(expected))
