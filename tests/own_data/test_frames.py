"""`everylabel.fit`, `predict`, `votes` and `convert`, and what `predict` says about strange images."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.generated import TINY_BACKBONE, write_table, write_weights

import everylabel
from everylabel import Hierarchy, InputError
from everylabel.model.fitted import Model
from everylabel.model.options import PredictOptions, options_for
from everylabel.model.predict import run_predict

GENERA = ["Larus"] * 2 + ["Sterna"] * 2 + ["Anas"] * 2
CHECKLIST = pd.DataFrame({"class": "Aves", "genus": GENERA, "species": ["aus", "bus"] * 3})
SPECIES = (CHECKLIST.genus + " " + CHECKLIST.species).to_numpy()
# Species of one genus share a direction, and each has one of its own.
CENTRES = 8 * np.eye(32)[[0, 0, 1, 1, 2, 2]] + 8 * np.eye(32)[3:9]
LEAVES = np.arange(120) % 6
LABELS = pd.DataFrame({"image": [f"i{row}" for row in range(120)], "label": SPECIES[LEAVES]})


def around(centres, seed=0):
    return centres + np.random.default_rng(seed).normal(size=centres.shape)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    everylabel.fit(LABELS, folder, hierarchy=CHECKLIST, features=around(CENTRES[LEAVES]))
    return folder


def test_an_unfamiliar_image_gets_a_coarser_answer_however_sure_the_head_is(model):
    known = everylabel.predict(model, around(CENTRES[LEAVES], seed=1))
    assert known.prediction.tolist() == SPECIES[LEAVES].tolist()
    assert known.loc[0, ["rank", "lineage"]].tolist() == ["species", "Aves > Larus > Larus aus"]

    def new_gulls(distance):
        centre = CENTRES[0] + distance * np.eye(32)[20]
        return everylabel.predict(model, pd.DataFrame(around(np.tile(centre, (20, 1)), seed=2)), confidence=0.5)

    strange = new_gulls(18)
    assert (strange.probability_1 > 0.5).all()
    assert strange.unfamiliarity.min() > 0.5 > known.unfamiliarity.max()
    # The answer must hold the two nearest classes. This far from all, the noise decides whether both are gulls.
    assert set(strange.prediction) <= {"Larus", "Aves"}

    # Nearer gulls get the genus, but not all of them: the limit of familiarity runs through their noise.
    nearer = new_gulls(14)
    assert nearer.unfamiliarity.median() > 0.5
    assert nearer.prediction.tolist() == np.where(nearer.unfamiliarity > 0.5, "Larus", "Larus aus").tolist()


def test_many_blank_frames_make_no_animal_unfamiliar_and_stay_blank(tmp_path):
    checklist = pd.concat([CHECKLIST, pd.DataFrame({"class": ["blank"]})])
    labels = pd.DataFrame({"image": range(1060), "label": [*SPECIES[LEAVES[:60]], *["blank"] * 1000]})
    animals, blanks = CENTRES[LEAVES[:60]], np.full((1000, 32), 3.0)
    features = np.r_[around(animals), around(blanks) / 3]
    refined = everylabel.fit(labels, tmp_path, hierarchy=checklist, features=features, method="marginal")
    assert refined.image.tolist() == labels.image.tolist()  # still numbers, so that the two can be merged
    predicted = everylabel.predict(tmp_path, np.r_[around(animals, 1), around(blanks, 1) / 3])
    assert (predicted.prediction == labels.label).groupby(labels.label == "blank").mean().min() > 0.85
    assert (
        "Most are “blank”, which sways every overall figure. On the other 60 images"
        in (tmp_path / "report.html").read_text()
    )


def test_a_class_that_has_nearly_all_images_is_learned(tmp_path):
    leaves = np.where(np.arange(120) < 2, 4, 0)
    labels = LABELS.assign(label=SPECIES[leaves])
    everylabel.fit(labels, tmp_path, hierarchy=CHECKLIST, features=around(CENTRES[leaves]))
    assert everylabel.predict(tmp_path, around(CENTRES[leaves], seed=1)).leaf_1.tolist() == labels.label.tolist()


def test_species_that_no_label_tells_apart_are_equally_likely(tmp_path):
    labels = LABELS.assign(label=np.where(LEAVES < 2, "Larus", LABELS.label))
    everylabel.fit(labels, tmp_path, hierarchy=CHECKLIST, features=around(CENTRES[LEAVES]), method="random_leaf")
    predicted = everylabel.predict(tmp_path, CENTRES, confidence=0.6)
    assert predicted.probability_1[:2].tolist() == pytest.approx(predicted.probability_2[:2].tolist(), abs=2e-3)
    assert predicted.prediction.tolist() == ["Larus", "Larus", *SPECIES[2:]]
    assert predicted.probability_1[2:].min() > 0.9


def test_a_head_is_fitted_even_if_no_label_can_be_held_out(tmp_path):
    labels, features = LABELS.assign(group="one pond", sequence="one burst")[:12], around(CENTRES[LEAVES[:12]])
    everylabel.fit(labels, tmp_path, hierarchy=CHECKLIST, features=features, method="marginal")
    assert Model.read(tmp_path).classifier.temperature is None
    assert everylabel.predict(tmp_path, features).leaf_1.tolist() == labels.label.tolist()


def test_predictions_of_the_first_release_are_replaced(tmp_path):
    stored = Path(__file__).parent / "stored_models/version1-features"
    out = Path(shutil.copy(stored / "expected.csv", tmp_path))
    run_predict(stored, [stored / "features.npy"], out, PredictOptions(top=2))
    replaced = pd.read_csv(out)
    assert replaced.unfamiliarity.tolist() == pytest.approx(1 - replaced.probability_1, abs=2e-4)


def test_a_frame_may_repeat_images_and_have_features_for_each_image_once():
    votes = pd.concat([LABELS.assign(annotator=name) for name in ("Ada", "Ben", "Cy")], ignore_index=True)
    votes.loc[[0, 120], "label"], votes.loc[1::120, "label"] = "Anas aus", None
    tree = Hierarchy.from_edges([*zip(SPECIES, GENERA, strict=True)])
    labels = everylabel.votes(votes, hierarchy=tree, features=around(CENTRES[LEAVES]), trust="cy")
    assert labels[["image", "label"]].to_numpy().tolist() == LABELS.to_numpy().tolist()


def test_photographs_may_be_listed_in_a_frame_or_sorted_into_folders(tmp_path):
    data, weights = write_table(tmp_path / "data", count=12), write_weights(tmp_path / "weights.safetensors")
    tiny = {"backbone": TINY_BACKBONE, "weights": str(weights), "image_size": 32, "cache": str(tmp_path / "cache")}
    sheet = pd.read_csv(data / "labels.csv").drop(columns="split")
    refined = everylabel.fit(sheet, tmp_path / "model", hierarchy=data / "hierarchy.csv", images=data, **tiny)
    assert (refined.best_leaf.tolist(), refined.probably_wrong.sum()) == (sheet.label.tolist(), 0)
    listed = sheet.assign(image=[data / name for name in sheet.image])
    assert everylabel.predict(tmp_path / "model", listed).leaf_1.tolist() == sheet.label.tolist()
    assert len(everylabel.predict(tmp_path / "model", str(data))) == 12

    for file, label in listed.to_numpy():
        (tmp_path / "sorted" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "sorted" / label)
    refined = everylabel.fit(tmp_path / "sorted", hierarchy=data / "hierarchy.csv", method="marginal", **tiny)
    assert refined.best_leaf.tolist() == [name.split("/")[0] for name in refined.image] == sorted(sheet.label)


def test_options_may_be_numpy_values_or_none_and_annotators_numbers(tmp_path):
    labels, features = LABELS.assign(annotator=LEAVES % 2), around(CENTRES[LEAVES])
    options = {"seed": np.int64(3), "prune": np.True_, "confidence": None, "names": None, "trust": 1}
    everylabel.fit(labels, tmp_path, hierarchy=CHECKLIST, features=features, **options)
    assert options_for(tmp_path, {}).lasting() == {"seed": 3, "prune": True, "trust": ["1"]}


@pytest.mark.parametrize(("function", "option"), [("fit", "next_images"), ("votes", "trust"), ("predict", "top")])
def test_the_help_of_a_function_explains_its_options(function, option):
    assert re.search(rf"\n +{option}: [A-Z]\w+ ", getattr(everylabel, function).__doc__)


def test_predict_ends_with_the_number_of_images(model, tmp_path, caplog):
    np.save(tmp_path / "new.npy", around(CENTRES))
    with caplog.at_level("INFO", "everylabel"):
        run_predict(model, [tmp_path / "new.npy"], tmp_path / "new.csv", PredictOptions())
    assert "Predictions for 6 images" in caplog.messages[-1]


def test_an_export_in_a_frame_is_converted(tmp_path):
    batch = pd.DataFrame({"HITId": 1, "WorkerId": ["a", "b"], "Input.image_url": "1.jpg", "Answer.bird": ["x", "y"]})
    labels = everylabel.convert(batch.assign(AssignmentId=[1, 2], AssignmentStatus="Approved"), tmp_path / "out")
    assert labels.to_numpy().tolist() == [["1.jpg", "x", "a", "1"], ["1.jpg", "y", "b", "2"]]
    assert (tmp_path / "out/hierarchy.csv").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hierarchy": None}, "Give the classes"),
        ({"features": np.zeros((5, 3))}, "has 5 rows"),
        ({"data": LABELS.rename(columns={"label": "name"})}, "columns image, label"),
        ({"data": LABELS.assign(label="Larus aux")}, "Did you mean"),
        ({"data": LABELS.assign(label="Larus aus")}, 'Every training image is a "Larus aus"'),
        ({"confidence": 90}, "--confidence is 90, but should be less than or equal to 1"),
        ({"audit": 0}, "--audit is 0, but should be greater than or equal to 1"),
        ({"minutes": float("nan")}, "--minutes is nan, but should be a finite number"),
        ({"confidense": 0.5}, 'Did you mean "confidence"'),
    ],
)
def test_bad_frames_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        everylabel.fit(**{"data": LABELS, "hierarchy": CHECKLIST, "features": CENTRES[LEAVES]} | changes)
