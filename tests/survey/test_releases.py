"""What each release left in a model's folder still opens. releases/make.py made the folders with those releases."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import everylabel

RELEASES = Path(__file__).parent / "releases"
SURVEY = RELEASES / "survey"


@pytest.fixture
def stored(tmp_path):
    return lambda release: Path(shutil.copytree(RELEASES / release, tmp_path / release))


def card(model):
    return json.loads((model / "model.json").read_text())


@pytest.mark.parametrize("release", ["first", "second", "third"])
def test_a_model_predicts_the_classes_that_it_did(stored, release):
    model = stored(release)
    predicted, expected = everylabel.predict(model, SURVEY / "features.npy"), pd.read_csv(model / "expected.csv")
    assert predicted.leaf_1.tolist() == expected.leaf_1.tolist()
    assert predicted.probability_1.tolist() == pytest.approx(expected.probability_1, abs=5e-3)


@pytest.mark.parametrize("release", ["first", "second", "third"])
def test_a_refit_uses_every_answer_and_alters_none(stored, release):
    model = stored(release)
    answers = {path: path.read_bytes() for path in model.glob("answers.csv")}
    refined = everylabel.fit(SURVEY, model).set_index("image")
    assert {path: path.read_bytes() for path in model.glob("answers.csv")} == answers
    assert card(model)["answers"] == card(RELEASES / release).get("answers", 0)
    if answers:
        assert refined.given[["30.jpg", "33.jpg"]].tolist() == ["cat", "dog"]  # labels.csv says "animal"


def test_an_audit_of_single_images_stays_answered_though_their_times_now_make_bursts(stored):
    model = stored("third")
    for _ in range(2):
        refined = everylabel.fit(SURVEY, model)
        audit = card(model)["audit"]
        assert (audit["unit"], audit["drawn"], audit["answered"], audit["top1"]) == ("images", 20, 20, 100)
    assert refined.sequence.nunique() == 30
    assert pd.read_csv(model / "audit.csv").image.equals(pd.read_csv(RELEASES / "third/audit.csv").image)
    assert not (model / "next.csv").exists()  # its --next 5 held for one fit
    assert json.loads((model / "fit_options.json").read_text())["arguments"] == ["--confidence", "0.8"]
