"""Without the images, a study starts from the embeddings that come with the project if it would make the same."""

import runpy
import tarfile

import numpy as np
import pytest
from support.project import REPOSITORY

from everylabel.common.resources import bundled
from everylabel.studies.datasets.catalog import CATALOG
from everylabel.studies.datasets.formats import table
from everylabel.studies.loading import load_study
from everylabel.studies.plan import Plan


@pytest.fixture
def location(tmp_path, monkeypatch):
    monkeypatch.setenv("EVERYLABEL_DATA", str(tmp_path))

    def location(study, dataset="birds100", **changes):
        return Plan(load_study({"extends": study} | changes)).datasets[dataset].location

    return location


def test_they_stand_in_only_for_images_that_are_not_there(location, tmp_path):
    assert location("birds100-dinov2").is_embeddings and location("plankton", "plankton").is_embeddings
    assert location("birds100-priced", "birds100_names").is_embeddings
    assert "does not exist" in location("birds100-dinov2", datasets={"birds100": {"path": "mistyped"}}).missing
    (tmp_path / "birds100.tar.gz").touch()
    assert location("birds100-dinov2").archives and location("demo").is_embeddings


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"training": {"image_size": 112}}, "serve only frozen heads on vit_small_patch14_dinov2.lvd142m at 224 px"),
        ({"training": {"backbone": "resnet50.a1_in1k"}}, "serve only"),
        ({"training": {"regime": "finetune"}, "methods": ["chillax"]}, "serve only"),
        ({"methods": ["zero_shot"]}, "only for the training images"),
        ({"names_model": "hf-hub:another/model"}, "only by hf-hub:timm"),
    ],
)
def test_they_never_stand_in_for_other_features(location, changes, reason):
    assert reason in location("birds100-dinov2", **changes).missing


@pytest.mark.parametrize(("name", "least"), [("birds100", 0.85), ("planktonset", 0.35)])
def test_their_rows_are_those_of_their_labels(name, least):
    entry = CATALOG[name]
    folder = bundled("embeddings") / entry.embeddings.folder
    train, test = table.read_samples(folder, table.read_hierarchy(folder))
    assert (len(train.labels), len(test.labels)) == (entry.train_images, entry.test_images)
    known, new = (part.images.given_features().astype(np.float32) for part in (train, test))
    nearest = (new[::10] @ (known / np.linalg.norm(known, axis=1, keepdims=True)).T).argmax(axis=1)
    assert np.mean(train.labels[nearest] == test.labels[::10]) > least


def test_the_birds_name_scores_follow_a_choice_of_their_images(tmp_path):
    folder = bundled("embeddings") / "birds100"
    tree = table.read_hierarchy(folder)
    few = table.read_samples(folder, tree)[0].first_of_each_class(2)
    files = {name: tmp_path / f"{name}.json" for name in ("images", "hierarchy")}
    few.images.write(files["images"])
    tree.write(files["hierarchy"])
    step = runpy.run_path(REPOSITORY / "scripts" / "name_scores.py")["main"]
    step(**files, model=None, cache=tmp_path, threads=1, out=tmp_path / "scores.npy")
    assert np.mean(tree.leaf_nodes[np.load(tmp_path / "scores.npy").argmax(axis=1)] == few.labels) > 0.7


@pytest.mark.parametrize("name", ["birds100", "plankton"])
def test_their_sheets_are_those_of_the_archive(real_data, name):
    with tarfile.open(real_data(f"{name}.tar.gz")) as archive:
        for sheet in ("labels.csv", "hierarchy.csv"):
            assert archive.extractfile(f"{name}/{sheet}").read() == (bundled("embeddings") / name / sheet).read_bytes()
