"""Runs what docs/own-data.md and docs/library.md tell the reader to run."""

import doctest
import html
import json
import re
import shlex
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import numpy as np
import pandas as pd
import pytest
import typer
import yaml
from PIL import ExifTags, Image
from support.generated import TINY_BACKBONE, write_name_model, write_weights
from support.project import REPOSITORY, Project

from everylabel.cli.exchange import export
from everylabel.cli.survey import fit, predict
from everylabel.common.files import file_digest
from everylabel.review.server import review_app

COLOURS = {
    "Anas platyrhynchos": (40, 40, 220),
    "Mareca strepera": (40, 220, 220),
    "Larus heermanni": (220, 220, 40),
    "Podiceps auritus": (40, 220, 40),
    "Larus glaucescens": (220, 40, 40),
    "Podiceps nigricollis": (220, 40, 220),
}
PER_SPECIES = 12
# In this order, the guide's four labels are true.
TRUTH = {f"IMG_{number:04}.jpg": species for number, species in enumerate([*COLOURS] * PER_SPECIES, start=1)}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / "docs/own-data.md").read_text(), re.M | re.S)


def commands(program):
    return [shlex.split(line)[1:] for block in blocks("sh") for line in block.splitlines() if line.startswith(program)]


def write_survey(folder):
    """The guide's species list, and a patch of its colour for each photograph. Returns a backbone's weights."""
    rng, hours = np.random.default_rng(0), iter(pd.date_range("2025-05-01", periods=100, freq="h"))

    def photograph(path, species):
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels, tags = rng.normal(COLOURS[species], 10, (40, 48, 3)).clip(0, 255).astype(np.uint8), Image.Exif()
        tags[ExifTags.Base.DateTime] = f"{next(hours):%Y:%m:%d %H:%M:%S}"
        Image.fromarray(pixels).save(path, exif=tags)

    for name, species in TRUTH.items():
        photograph(folder / "survey/images" / name, species)
    for species in COLOURS:
        photograph(folder / f"new/{species}.jpg", species)
    (folder / "survey/hierarchy.csv").write_text(blocks("csv")[0])
    return write_weights(folder / "tiny.safetensors")


def write_labels(folder):
    """The guide's sheet of labels, and precise labels for the other photographs."""
    shown = blocks("csv")[1]
    others = [f"{name},{species},\n" for name, species in TRUTH.items() if name not in shown]
    (folder / "survey/labels.csv").write_text(shown + "".join(others))


def review(survey: Path, out: Path = Path(), name: str = ""):
    """In place of the command and a person, answers each question of the page truthfully."""
    species = {f"sha256:{file_digest(file)[:20]}": TRUTH[file.name] for file in survey.rglob("*.jpg")}
    with review_app(survey, out, name) as app:
        client, action = app.test_client(), r'id="answer" method="post" action="(.*?)"'
        while form := re.search(action, client.get("/", follow_redirects=True).text):
            address = html.unescape(form[1])
            [digest] = parse_qs(urlparse(address).query)["seen"]  # the audit does not tell a file's name
            reply = client.post(address, data={"label": species[digest]}, headers={"Origin": "http://localhost"})
            assert reply.status_code == 303


def without_figures(text):
    return re.sub(r" \(\d+ (coarser|more precise|different).*?\)|\d+(\.\d+)?", "", text)


def test_the_guide_goes_from_photographs_and_a_list_to_counts_and_predictions(tmp_path, monkeypatch, capsys):
    tiny = ["--backbone", TINY_BACKBONE, "--weights", write_survey(tmp_path), "--image-size", "32"]
    tiny += ["--names-model", write_name_model(tmp_path / "names")]  # untrained, so the answers must do the work
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    app = typer.Typer()
    for command in (fit, review, predict, export):
        app.command()(command)
    for arguments in commands("everylabel"):
        app([*arguments, *map(str, tiny * (arguments[0] == "fit"))], standalone_mode=False)

    printed, (_, *outputs) = without_figures(capsys.readouterr().out), blocks("text")
    quoted = [line for output in outputs for line in output.splitlines() if line != "..."]
    assert [line for line in quoted if without_figures(line) not in printed] == []
    counts = pd.read_csv("model/counts.csv", index_col="class").loc[[*COLOURS]]
    assert (counts.checked & (counts.low <= PER_SPECIES) & (counts.high >= PER_SPECIES)).all()
    predicted = pd.read_csv("predictions.csv")
    assert dict(zip(predicted.image, predicted.prediction, strict=True)) == {f"new/{s}.jpg": s for s in COLOURS}
    assert pd.read_csv("records/record_table.csv").Species.value_counts().to_dict() == dict.fromkeys(
        COLOURS, PER_SPECIES
    )
    assert len(json.loads(Path("results.json").read_text())["images"]) == len(TRUTH)


def test_the_guides_labels_are_read(tmp_path, capsys):
    write_survey(tmp_path)
    write_labels(tmp_path)
    fit(tmp_path / "survey", check=True)
    assert f"Images: {len(TRUTH)} for training" in capsys.readouterr().out


@pytest.mark.slow
def test_the_study_file_runs_the_survey_through_the_workflow(tmp_path):
    project = Project(tmp_path)
    training = {"backbone": TINY_BACKBONE, "weights": str(write_survey(tmp_path)), "image_size": 32}
    write_labels(tmp_path)
    project.write_study("survey", **yaml.safe_load(*blocks("yaml")), training=training)
    project.snakemake(*commands("snakemake")[0])
    runs = pd.read_csv(tmp_path / "results/survey/runs.csv")
    assert set(runs.method) == {"chillax", "marginal", "refine"}
    assert runs.top1[runs.noise == "none"].min() == 100


def test_the_librarys_examples_print_what_the_page_shows():
    outcome = doctest.testfile(str(REPOSITORY / "docs/library.md"), module_relative=False)
    assert outcome.attempted > 20
    assert not outcome.failed


def test_links_between_the_pages_lead_somewhere():
    pages = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md"), REPOSITORY / "config/README.md"]
    broken = []
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
