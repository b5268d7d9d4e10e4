"""What a second fit into a model's folder keeps: options, answers and the audit."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import everylabel
from everylabel import InputError
from everylabel.cli.survey import fit as command
from everylabel.model import fit as task
from everylabel.model.options import FitOptions, options_for

KINDS = np.arange(30) % 2
NAMES = [f"{row}.jpg" for row in range(30)]


@pytest.fixture
def survey(tmp_path):
    folder = tmp_path / "survey"
    folder.mkdir()
    (folder / "hierarchy.csv").write_text("species\nfox\nbadger\n")
    labels = pd.DataFrame({"image": NAMES, "label": np.array(["fox", "badger"])[KINDS], "annotator": "Ada"})
    labels.to_csv(folder / "labels.csv", index=False)
    np.save(folder / "features.npy", np.random.default_rng(0).normal(9 * np.eye(2, 8)[KINDS]))
    return folder


@pytest.fixture
def earlier(tmp_path):
    """A folder whose last fit had every option, and those options that last."""
    (tmp_path / "w.safetensors").touch()
    lasting = {
        **{"method": "hex", "backbone": "resnet18", "weights": tmp_path / "w.safetensors", "image_size": 64},
        **{"confidence": 0.6, "skip_unknown": True, "skip_broken": True, "prune": True, "cache": tmp_path / "c"},
        **{"seed": 3, "trust": ("Ada", "--prune"), "names": True, "names_model": "hf-hub:a/b", "encoding": "cp1252"},
    }
    FitOptions(**lasting, next_images=5, audit=9).write(tmp_path)
    return tmp_path, lasting


def test_a_refit_keeps_all_options_but_next_and_audit_and_says_which(earlier, caplog):
    folder, lasting = earlier
    with caplog.at_level(logging.INFO, "everylabel"):
        assert options_for(folder, {"seed": 0}) == FitOptions(**lasting | {"seed": 0})
    assert "Kept from the last fit: " in caplog.text
    assert all(kept in caplog.text for kept in ("--method hex", "--backbone resnet18", "--trust Ada"))
    assert "--seed" not in caplog.text


@pytest.mark.parametrize(
    ("given", "forget", "dropped"),
    [
        ({}, ["trust", "--image-size"], {"trust", "image_size"}),
        ({}, ["names"], {"names", "names_model"}),
        ({"names": False}, [], {"names_model"}),
        ({"backbone": "resnet18"}, [], set()),
        ({"backbone": "resnet50"}, [], {"weights"}),
        ({}, ["backbone"], {"backbone", "weights"}),
    ],
)
def test_an_option_goes_with_what_depends_on_it(earlier, given, forget, dropped):
    folder, lasting = earlier
    kept = {name: value for name, value in lasting.items() if name not in dropped}
    assert options_for(folder, given, forget) == FitOptions(**kept | given)


def test_the_models_copy_stands_in_for_weights_that_are_gone(earlier):
    folder, lasting = earlier
    lasting["weights"].rename(folder / "backbone.safetensors")
    assert options_for(folder, {}).weights == folder / "backbone.safetensors"


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 1, "arguments": ["--seed"]}'])
def test_damaged_options_are_refused_unless_all_are_forgotten(tmp_path, text):
    (tmp_path / "fit_options.json").write_text(text)
    with pytest.raises(InputError, match=r"fit_options\.json is damaged"):
        options_for(tmp_path, {})
    assert options_for(tmp_path, {}, ["all"]) == FitOptions()
    with pytest.raises(InputError, match='Did you mean "trust"'):
        options_for(tmp_path, {}, ["trusts"])


def test_the_command_and_the_function_keep_each_others_options(survey, tmp_path):
    app, model = typer.Typer(), tmp_path / "model"
    app.command()(command)
    everylabel.fit(survey, model, trust="Ada", prune=True, confidence=0.6)
    app([str(survey), "--out", str(model), "--no-prune"], standalone_mode=False)
    assert options_for(model, {}) == FitOptions(trust=("Ada",), confidence=0.6)
    everylabel.fit(survey, model, trust=[])
    assert options_for(model, {}) == FitOptions(confidence=0.6)


def test_answers_follow_a_renamed_class_as_the_error_says(survey, tmp_path):
    model = tmp_path / "model"
    everylabel.fit(survey, model)
    (model / "answers.csv").write_text("image,label\n0.jpg,fox\n")
    (survey / "labels.csv").write_text((survey / "labels.csv").read_text().replace("fox", "Vulpes vulpes"))
    (survey / "hierarchy.csv").write_text("species\nVulpes vulpes\nbadger\n")
    with pytest.raises(InputError, match='write "fox" into a column synonyms of hierarchy'):
        everylabel.fit(survey, model)
    (survey / "hierarchy.csv").write_text("species,synonyms\nVulpes vulpes,fox\nbadger,\n")
    result = task.fit(survey, model, FitOptions())
    assert (result.facts["answers"], result.refined.refined[0]) == (1, "Vulpes vulpes")
    assert result.sheets["changes.csv"].empty


def test_following_the_advice_to_start_a_new_folder_loses_nothing(survey, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    everylabel.fit(survey, old, audit=8, confidence=0.6)
    drawn = pd.read_csv(old / "audit.csv")[["image"]]
    drawn.merge(pd.read_csv(survey / "labels.csv")).assign(mode="audit").to_csv(old / "answers.csv", index=False)
    (old / "refined.csv").write_text("edited")
    with pytest.raises(InputError, match="copy these into it") as refusal:
        everylabel.fit(survey, old)
    new.mkdir()
    for name in str(refusal.value).rpartition(": ")[2].removesuffix(".").split(", "):
        shutil.copy(old / name, new)
    options = options_for(new, {})
    assert (options.confidence, task.fit(survey, new, options).facts["audit"]["answered"]) == (0.6, 8)


def test_a_fit_never_undoes_an_audit_that_another_has_drawn_meanwhile(survey, tmp_path):
    model = tmp_path / "model"
    everylabel.fit(survey, model, audit=5)
    with pytest.raises(InputError, match="has changed while this fit ran"):
        task.fit(survey, model, FitOptions(), show=lambda _: everylabel.fit(survey, model, audit=12))
    assert len(pd.read_csv(model / "audit.csv")) == 12


def test_the_counts_include_the_test_images(survey, tmp_path):
    labels = pd.read_csv(survey / "labels.csv").assign(split=["test"] * 12 + ["train"] * 18)
    labels.assign(label=labels.label.mask(labels.index < 4, "")).to_csv(survey / "labels.csv", index=False)
    everylabel.fit(survey, tmp_path / "model")
    counts = pd.read_csv(Path(tmp_path, "model/counts.csv"), index_col="class")["count"]
    assert counts[["fox", "badger"]].tolist() == pytest.approx([15, 15], abs=0.5)
