"""What each release left in a model's folder still opens. The scripts in releases/ made it with those releases."""

import json
import shutil
from pathlib import Path
from runpy import run_path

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


def assert_predicts(model, images, expected, **options):
    """Every column that the release wrote. It rounded to four decimals."""
    predicted, expected = everylabel.predict(model, images, **options), pd.read_csv(model / expected)
    assert [Path(name).name for name in predicted.image] == [Path(str(name)).name for name in expected.image]
    expected = expected.drop(columns=["image", "error"])
    pd.testing.assert_frame_equal(predicted[expected.columns], expected, check_dtype=False, rtol=0, atol=2.5e-4)


@pytest.mark.parametrize("release", ["first", "second", "third"])
def test_a_model_of_features_predicts_what_its_release_did(stored, release):
    model = stored(release)
    assert_predicts(model, SURVEY / "features.npy", "expected.csv")
    assert_predicts(model, RELEASES / "new_features", "expected_new.csv")


@pytest.mark.parametrize("release", ["first", "second", "third"])
def test_a_model_of_photographs_predicts_what_its_release_did(stored, release, tmp_path):
    model = stored(f"{release}_photographs")
    run_path(str(RELEASES / "make_predictions.py"))["write_backbone"](model / "backbone.safetensors")
    assert_predicts(model, RELEASES / "new_photographs", "expected_new.csv", cache=tmp_path / "cache")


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
