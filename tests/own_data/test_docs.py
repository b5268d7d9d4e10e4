"""Runs what docs/own-data.md and docs/library.md tell the reader to run."""

import doctest
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import typer
import yaml
from PIL import Image
from support.generated import TINY_BACKBONE, write_weights
from support.project import REPOSITORY, Project

from everylabel.cli.fit import fit
from everylabel.cli.predict import predict

SPECIES = {
    "Larus argentatus": (220, 40, 40),
    "Larus fuscus": (220, 220, 40),
    "Sterna hirundo": (40, 220, 40),
    "Anas platyrhynchos": (40, 40, 220),
    "Anas crecca": (40, 220, 220),
}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / "docs/own-data.md").read_text(), re.M | re.S)


def commands(program):
    return [shlex.split(line)[1:] for block in blocks("sh") for line in block.splitlines() if line.startswith(program)]


def write_survey(folder):
    """The tutorial's two sheets, with further rows, and patches of a colour per species for photographs."""
    rng, (hierarchy, labels) = np.random.default_rng(0), blocks("csv")

    def photograph(path, species):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.normal(SPECIES[species], 10, (40, 48, 3)).clip(0, 255).astype(np.uint8)).save(path)

    shown = ["Larus argentatus", "Larus argentatus", "Anas platyrhynchos", "Sterna hirundo", "Anas crecca"]
    for number, species in enumerate(shown + [*SPECIES] * 10, start=1):
        photograph(folder / f"survey/images/IMG_{number:04}.jpg", species)
        if number > len(shown):
            is_precise = number % 3 or "Sterna" in species  # a label "Sterna sp." is no evidence for the only tern
            labels += f"IMG_{number:04}.jpg,{species if is_precise else species.split()[0] + ' sp.'},\n"
    for species in SPECIES:
        photograph(folder / f"new/{species}.jpg", species)
    (folder / "survey/hierarchy.csv").write_text(hierarchy)
    (folder / "survey/labels.csv").write_text(labels)
    return write_weights(folder / "tiny.safetensors")


def test_the_tutorial_goes_from_photographs_to_predictions(tmp_path, monkeypatch):
    tiny = ["--backbone", TINY_BACKBONE, "--weights", write_survey(tmp_path), "--image-size", "32"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    app = typer.Typer()
    for command in (fit, predict):
        app.command()(command)
    for arguments in commands("everylabel"):
        app([*arguments, *map(str, tiny * (arguments[0] == "fit"))], standalone_mode=False)
    assert (tmp_path / "survey-model/changes.csv").exists()
    refined = pd.read_csv(tmp_path / "survey-model/refined.csv")
    assert refined.refined[[1, 3, 4]].tolist() == ["Larus argentatus", "Sterna hirundo", "Anas crecca"]
    predicted = pd.read_csv(tmp_path / "predictions.csv")
    assert dict(zip(predicted.image, predicted.prediction, strict=True)) == {f"new/{s}.jpg": s for s in SPECIES}


@pytest.mark.slow
def test_the_study_file_runs_the_survey_through_the_workflow(tmp_path):
    project = Project(tmp_path)
    training = {"backbone": TINY_BACKBONE, "weights": str(write_survey(tmp_path)), "image_size": 32}
    project.write_study("survey", **yaml.safe_load(*blocks("yaml")), training=training)
    project.snakemake(*commands("snakemake")[0])
    runs = pd.read_csv(tmp_path / "results/survey/runs.csv")
    assert set(runs.method) == {"chillax", "marginal", "refine"}
    assert runs.top1[runs.noise == "none"].min() == 100


def test_the_librarys_examples_print_what_the_page_shows():
    outcome = doctest.testfile(str(REPOSITORY / "docs/library.md"), module_relative=False)
    assert outcome.attempted > 20
    assert not outcome.failed
