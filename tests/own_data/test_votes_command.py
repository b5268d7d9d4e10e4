import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support.generated import TINY_BACKBONE, write_weights
from support.voting import CLASSES, anonymous_votes, blobs, write_patches, write_votes_folder

import everylabel
from everylabel.annotations.table import Annotations
from everylabel.common.messages import InputError
from everylabel.model.options import VotesOptions
from everylabel.model.votes import votes as run_votes


def read(path):
    return pd.read_csv(path, keep_default_na=False)


def test_the_command_writes_labels_annotators_and_what_to_ask_next(tmp_path):
    features, truth = blobs(150)
    image, annotator = np.tile(np.arange(120), 2), np.repeat([0, 1], 120)
    label = np.where((annotator == 1) & (truth[image] == 2), 1, truth[image])  # the second calls flies bees
    write_votes_folder(tmp_path / "in", Annotations(150, CLASSES, image, label, annotator, ["Ann", "=Bob"]), features)
    command = [sys.executable, "-m", "everylabel", "votes", tmp_path / "in", "--out", tmp_path / "out", "--next", "7"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "240 votes by 2 annotators" in done.stdout

    labels, annotators, asked = (read(tmp_path / "out" / f"{name}.csv") for name in ("labels", "annotators", "next"))
    assert list(labels)[:2] == ["image", "label"]
    assert labels[[f"p_{name}" for name in CLASSES]].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-3)
    assert set(labels.status[120:]) == {"predicted"}
    assert np.mean(labels.label == np.array(CLASSES)[truth]) > 0.95
    assert annotators.iloc[0][["annotator", "often_says", "instead_of"]].tolist() == ["'=Bob", "bee", "fly"]
    assert asked.image.nunique() == 7
    assert asked.confidence.max() <= labels.confidence.quantile(0.2)


def test_with_votes_alone_an_image_without_any_gets_no_label_and_is_asked_first(tmp_path):
    write_votes_folder(tmp_path, anonymous_votes(np.array([0, 1, 2, 0]), [1, 1, 1, 0], 0))
    _, summary = run_votes(tmp_path, tmp_path / "out", VotesOptions(next_images=1))
    assert read(tmp_path / "out" / "labels.csv").label.tolist() == ["ant", "bee", "fly", ""]
    assert read(tmp_path / "out" / "next.csv").image.tolist() == ["3.png"]
    assert "nothing can check a vote" in summary


@pytest.mark.parametrize("features", [np.ones((3, 4)), np.arange(3.0)[:, None], np.eye(3) * 1e4])
def test_tiny_or_degenerate_features_leave_the_votes_standing(tmp_path, features):
    write_votes_folder(tmp_path, anonymous_votes(np.arange(3), 1, 0), features)
    everylabel.votes(tmp_path, tmp_path / "out", next_images=10)
    assert read(tmp_path / "out" / "labels.csv").label.tolist() == CLASSES


def test_it_replaces_its_own_results_and_never_a_users_file(tmp_path):
    data, out = write_votes_folder(tmp_path / "in", anonymous_votes(np.arange(3), 2, 0)), tmp_path / "out"
    everylabel.votes(data, out, next_images=2, votes_only=True)
    everylabel.votes(data, out, votes_only=True)
    assert not (out / "next.csv").exists()
    (out / "labels.csv").write_text("edited")
    with pytest.raises(InputError, match=r"labels\.csv is not as `everylabel votes` wrote it"):
        everylabel.votes(data, out, votes_only=True)
    assert (out / "labels.csv").read_text() == "edited"


@pytest.mark.parametrize("listing", [None, "image,fold\na,0\nb,test\n"], ids=["votes alone", "folds of their own"])
def test_what_the_command_does_not_use_does_not_stop_it(tmp_path, listing):
    (tmp_path / "votes.csv").write_text("image,label\na,cat\nb,dog\n")
    np.save(tmp_path / "features.npy", np.eye(5))
    if listing:
        (tmp_path / "images.csv").write_text(listing)
    everylabel.votes(tmp_path, tmp_path / "out", votes_only=True)
    assert read(tmp_path / "out" / "labels.csv").label.tolist() == ["cat", "dog"]


def test_a_missing_image_is_named_with_its_line(tmp_path):
    write_votes_folder(tmp_path, anonymous_votes(np.arange(3), 1, 0))
    write_patches([tmp_path / "0.png", tmp_path / "2.png"], [0, 2])
    with pytest.raises(InputError, match=r'images\.csv, line 3: the image "1\.png" is missing.*--votes-only'):
        everylabel.votes(tmp_path, tmp_path / "out")


@pytest.mark.slow
def test_images_overrule_wrong_votes(tmp_path):
    truth = np.arange(90) % 3
    votes = anonymous_votes(truth, 1, 0.2)
    write_votes_folder(tmp_path / "in", votes)
    write_patches([tmp_path / "in" / "images" / f"{number}.png" for number in range(90)], truth)
    write_weights(tmp_path / "weights.safetensors")
    tiny = {"backbone": TINY_BACKBONE, "weights": tmp_path / "weights.safetensors", "image_size": 32}
    everylabel.votes(tmp_path / "in", tmp_path / "out", cache=tmp_path / "cache", **tiny)
    right = np.mean(read(tmp_path / "out" / "labels.csv").label == np.array(CLASSES)[truth])
    assert right > np.mean(votes.label == truth) + 0.1


def write_ranked(folder, *votes):
    (folder / "hierarchy.csv").write_text(
        "family,genus,species\nLaridae,Larus,canus\nLaridae,Larus,fuscus\nLaridae,Sterna,hirundo\nLaridae,Sterna,paradisaea\n"
    )
    (folder / "votes.csv").write_text("\n".join(["image,label,annotator", *votes]))
    return folder


def test_with_a_hierarchy_the_label_is_the_most_precise_likely_node(tmp_path):
    votes = [
        "a,Laridae,Nan",
        "a,Larus sp.,Na",
        "a,Larus canus,Eve",
        "b,Sterna,Nan",
        "b,Sterna,Na",
        "c,Laridae,Na",
        "c,Larus fuscus,Eve",
    ]
    result = everylabel.votes(write_ranked(tmp_path, *votes), tmp_path / "out")
    assert result.label.tolist() == ["Larus canus", "Sterna", "Larus fuscus"]
    assert set(result.status) == {"as voted"}
    annotators = read(tmp_path / "out/annotators.csv")
    assert (sorted(annotators.annotator), annotators.annotator.iloc[-1]) == (["Eve", "Na", "Nan"], "Eve")


def test_a_trusted_annotator_decides(tmp_path):
    write_ranked(tmp_path, "a,Larus canus,Ann", "a,Larus canus,Bob", "a,Larus fuscus,Eve")
    assert everylabel.votes(tmp_path).label.tolist() == ["Larus canus"]
    assert everylabel.votes(tmp_path, trust=["Eve"]).label.tolist() == ["Larus fuscus"]


@pytest.mark.parametrize("has_hierarchy", [False, True])
def test_lone_votes_without_features_all_stand(tmp_path, has_hierarchy):
    labels = ["Larus canus"] * 200 + ["Larus fuscus", "Sterna hirundo", "Larus", "Sterna"]
    write_ranked(tmp_path, *(f"{number},{label},site {number % 3}" for number, label in enumerate(labels)))
    if not has_hierarchy:
        (tmp_path / "hierarchy.csv").unlink()
    assert everylabel.votes(tmp_path).label.tolist() == labels


def test_results_inside_the_folder_of_votes_are_not_taken_for_votes_by_the_next_run(tmp_path):
    (tmp_path / "votes.csv").write_text("image,label\na,cat\na,cat\nb,dog\nb,dog\nb,dog\n")
    for _ in range(2):
        assert everylabel.votes(tmp_path, tmp_path / "out", votes_only=True).votes.tolist() == [2, 3]
