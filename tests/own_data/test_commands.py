import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from support.generated import EDGES, TINY_BACKBONE, write_table, write_weights

from everylabel import InputError
from everylabel.cli.survey import fit, predict
from everylabel.features import extraction

STORED = Path(__file__).parent / "stored_models"
LEAVES = np.array(["car", "cat", "dog"] * 40)
POINTS = 8 * np.tile(np.eye(3, 8), (40, 1)) + np.random.default_rng(0).normal(size=(120, 8))


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and gives what it printed."""

    def run(command, *arguments):
        app = typer.Typer()
        app.command()(command)
        app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return run


def write_embeddings(folder, labels=LEAVES, points=POINTS, edges=EDGES, **columns):
    folder.mkdir()
    pd.DataFrame(edges, columns=["child", "parent"]).to_csv(folder / "hierarchy.csv", index=False)
    sheet = pd.DataFrame({"image": [f"i{row}" for row in range(len(labels))], "label": labels, **columns})
    sheet.to_csv(folder / "labels.csv", index=False)
    np.save(folder / "features.npy", points)
    return folder


def card(model):
    return json.loads((model / "model.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_check_summarises_without_torch_or_writing(tmp_path):
    edges = [*EDGES, ("plant", "thing"), ("oak", "plant")]
    data = write_embeddings(tmp_path / "data", ["cat", "cat", "animal", "", "car"], POINTS[:5], edges)
    before = contents(tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "everylabel", "fit", data, "--check", "--out", tmp_path / "m"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert {"0 1 20.0% 0 thing", "1 2 40.0% 1 animal", "2 2 40.0% 2 cat", "dog, oak", "plant (oak)"} <= set(lines)
    assert " torch\n" not in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("method", ["refine", "chillax"])
def test_coarse_labels_are_refined_and_wrong_ones_are_flagged(run, tmp_path, method):
    labels = np.array([*LEAVES[:90], *["", "animal", "Animal sp."] * 10])
    labels[:6] = np.roll(LEAVES[:6], 1)
    run(fit, write_embeddings(tmp_path / "data", labels), "--out", tmp_path / "model", "--method", method)
    refined = pd.read_csv(tmp_path / "model/refined.csv", keep_default_na=False)
    assert refined.given.tolist() == labels.tolist()
    assert refined.best_leaf.tolist() == LEAVES.tolist()
    assert refined.refined[6:].tolist() == LEAVES[6:].tolist()
    assert refined.image[refined.probably_wrong].tolist() == [f"i{row}" for row in range(6)]
    scored = card(tmp_path / "model")["accuracy"]  # the model is right throughout, and not blamed for the six labels
    assert (scored["images"], scored["top1"], scored["agreement"]) == (84, 100, round(100 * 84 / 90, 2))

    predicted = pd.read_csv(io.StringIO(run(predict, tmp_path / "model", tmp_path / "data")))
    assert (predicted.image.tolist(), predicted.leaf_1.tolist()) == (refined.image.tolist(), LEAVES.tolist())
    assert predicted.filter(like="probability").sum(axis=1).tolist() == pytest.approx([1] * 120, abs=1e-3)


def test_test_labels_change_the_accuracy_and_nothing_else(run, tmp_path):
    split = ["train"] * 90 + ["test"] * 30
    for name, labels in {"true": LEAVES, "false": np.r_[LEAVES[:90], np.roll(LEAVES[90:], 1)]}.items():
        run(fit, write_embeddings(tmp_path / name, labels, split=split), "--out", tmp_path / f"{name}-model")
    true, false = card(tmp_path / "true-model"), card(tmp_path / "false-model")
    assert (true.pop("accuracy")["top1"], false.pop("accuracy")["top1"]) == (100, 0)
    assert true == false
    assert len(pd.read_csv(tmp_path / "true-model/refined.csv")) == 90


def test_near_copies_do_not_flatter_the_accuracy_with_groups_or_without(run, tmp_path):
    # Each specimen looks like nothing but itself.
    rng, specimen = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    labels, points = LEAVES[specimen], rng.normal(size=(30, 64))[specimen] + 0.1 * rng.normal(size=(150, 64))
    for name, columns in {"loose": {}, "grouped": {"group": specimen}}.items():
        data = write_embeddings(tmp_path / name, labels, points, **columns)
        run(fit, data, "--out", tmp_path / f"{name}-model", "--method", "marginal")
    assert card(tmp_path / "loose-model")["accuracy"]["top1"] < 60
    assert card(tmp_path / "grouped-model")["accuracy"]["top1"] < 60


@pytest.mark.parametrize(
    ("changes", "is_calibrated"),
    [
        ({"group": "one camera"}, False),
        ({"labels": ["animal", ""] * 60}, True),
        ({"labels": ["cat", "animal"], "points": POINTS[1:3]}, True),
    ],
    ids=["one group", "no precise label", "two images"],
)
def test_what_cannot_be_measured_is_not_claimed(run, tmp_path, changes, is_calibrated):
    printed = run(fit, write_embeddings(tmp_path / "data", **changes), "--out", tmp_path / "model")
    assert "Accuracy: not measured" in printed
    assert ("not calibrated" not in printed) == is_calibrated
    assert "nan" not in run(predict, tmp_path / "model", tmp_path / "data/features.npy")


def test_species_without_images_stay_unless_they_are_pruned(run, tmp_path):
    edges = [*EDGES, ("fox", "animal"), ("van", "car"), ("taxi", "car"), ("oak", "plant")]
    data, leaves = write_embeddings(tmp_path / "data", edges=edges), []
    for options in ([], ["--prune"]):
        run(fit, data, "--out", tmp_path / "model", *options)
        predicted = pd.read_csv(io.StringIO(run(predict, tmp_path / "model", data, "--top", 9)))
        assert predicted.prediction.tolist() == LEAVES.tolist()
        leaves.append(set(predicted.filter(like="leaf").iloc[0]))
    assert leaves == [{"cat", "dog", "fox", "van", "taxi", "oak"}, {"car", "cat", "dog"}]


def test_labels_that_say_nothing_are_refused(run, tmp_path):
    with pytest.raises(InputError, match="nothing to learn"):
        run(fit, write_embeddings(tmp_path / "data", ["thing"] * 120), "--check")


def test_out_replaces_only_our_own_files(run, tmp_path):
    data, model = write_embeddings(tmp_path / "data"), tmp_path / "model"
    (data / "model.json").write_text('{"format": "layers-model"}')
    before = contents(data)
    for out in (data, data / "labels.csv", data / "labels.csv/inside"):
        with pytest.raises(InputError, match="--out"):
            run(fit, data, "--out", out)

    run(fit, data, "--out", model, "--method", "marginal")
    (model / "notes.txt").write_text("mine")
    run(fit, data, "--out", model, "--method", "leaves_only")
    assert (card(model)["method"], (model / "notes.txt").read_text()) == ("leaves_only", "mine")
    (model / "refined.csv").write_text("my corrections")
    with pytest.raises(InputError, match="was edited"):
        run(fit, data, "--out", model)

    for _ in range(2):
        run(predict, model, data, "--out", tmp_path / "predictions.csv")
    with pytest.raises(InputError, match="not a file of predictions"):
        run(predict, model, data, "--out", data / "labels.csv")
    assert contents(data) == before


def test_predictions_with_a_column_of_the_users_are_not_replaced(run, tmp_path):
    model, out = STORED / "version1-features", tmp_path / "predictions.csv"
    run(predict, model, model / "features.npy", "--out", out)
    pd.read_csv(out).assign(checked="yes").to_csv(out, index=False)
    with pytest.raises(InputError, match="Choose another --out"):
        run(predict, model, model / "features.npy", "--out", out)
    assert "checked" in pd.read_csv(out)


def test_photographs_are_extracted_once_and_a_broken_one_costs_only_its_row(run, tmp_path, monkeypatch):
    data, model, extracted = write_table(tmp_path / "data"), tmp_path / "model", []
    embed = extraction.Embedder.embed
    monkeypatch.setattr(
        extraction.Embedder, "embed", lambda own, paths, *a, **k: extracted.extend(paths) or embed(own, paths, *a, **k)
    )
    weights = write_weights(tmp_path / "weights.safetensors")
    options = ["--backbone", TINY_BACKBONE, "--weights", weights, "--image-size", 32, "--cache", tmp_path / "cache"]
    whole = (data / "images/0.jpg").read_bytes()
    (data / "images/0.jpg").write_bytes(whole[:-200])
    with pytest.raises(InputError, match=r'line 2: the image "images/0\.jpg" is corrupt'):
        run(fit, data, "--out", model, *options)
    run(fit, data, "--out", model, *options, "--skip-broken")
    assert len(extracted) == 23

    (data / "images/0.jpg").write_bytes(whole)
    pd.read_csv(data / "labels.csv")[::-1].to_csv(data / "labels.csv", index=False)
    before = contents(data)
    run(fit, data, "--out", model, *options)
    assert extracted[23:] == [data / "images/0.jpg"]
    assert contents(data) == before

    weights.unlink()
    shutil.rmtree(tmp_path / "cache")
    (data / "images/1.jpg").write_text("not an image")
    (data / "images/._2.jpg").write_text("left by macOS")
    predicted = pd.read_csv(io.StringIO(run(predict, model, data))).set_index("image")
    assert predicted.error.dropna().index.tolist() == [str(data / "images/1.jpg")]
    truth = {str(data / name): label for name, label, _ in pd.read_csv(data / "labels.csv").to_numpy()}
    assert predicted.leaf_1.dropna().to_dict() == {name: truth[name] for name in truth if not name.endswith("/1.jpg")}
    assert ",dog," in run(predict, model, data / "images/4.jpg", "--top", 1)


@pytest.mark.parametrize("model", sorted(STORED.glob("version*")), ids=lambda path: path.name)
def test_stored_models_still_predict_what_they_did(run, model):
    """When the format changes, add a model beside these. Never regenerate one."""
    images = model / ("images" if (model / "images").exists() else "features.npy")
    predicted, expected = pd.read_csv(io.StringIO(run(predict, model, images))), pd.read_csv(model / "expected.csv")
    pd.testing.assert_frame_equal(predicted[expected.columns[1:]], expected.drop(columns="image"), atol=5e-3)
    assert predicted.columns[: expected.shape[1]].equals(expected.columns)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda old: old.replace(b'"version": 1', b'"version": 99'), "version 99"),
        ("model.json", lambda old: old[:20], "no readable model.json"),
        ("model.json", lambda old: old.replace(b'"method"', b'"m"'), "damaged"),
        ("head.safetensors", lambda old: old[:-4], "changed since the fit"),
        ("features.npy", lambda old: old.replace(b"(4, 8)", b"(8, 4)"), "4 columns, and the model was fitted on 8"),
    ],
)
def test_what_does_not_fit_is_refused(run, tmp_path, file, change, message):
    model = Path(shutil.copytree(STORED / "version1-features", tmp_path / "model"))
    (model / file).write_bytes(change((model / file).read_bytes()))
    with pytest.raises(InputError, match=message):
        run(predict, model, model / "features.npy")
