"""Stores what a release predicts for doubtful images, by running that release. All images are generated.

    PYTHONPATH=CHECKOUT/src python make_predictions.py first|second|third

The checkouts are of 4078c69, a600c06 and fc04ce4. Beside the folder that make.py has made, this makes a model of
photographs. Each of the two gets an expected_new.csv. Never make them again with today's code.
"""

import shutil
import sys
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import timm
from PIL import ExifTags, Image
from safetensors.numpy import save_file

HERE = Path(__file__).parent
BACKBONE, IMAGE_SIZE = "test_vit", 160  # the first release takes a transformer only at its own size
COLOURS = {"cat": (170, 90, 90), "dog": (90, 170, 90), "car": (90, 90, 170)}


def write_backbone(path):
    """Random weights, too large to keep. NumPy guarantees that `RandomState` always gives the same numbers."""
    network, random = timm.create_model(BACKBONE, num_classes=0), np.random.RandomState(0)
    weights = {}
    for name, tensor in sorted(network.state_dict().items()):
        mean = 1 if "norm" in name and name.endswith("weight") else 0
        weights[name] = (mean + 0.2 * random.uniform(-1, 1, tensor.shape)).astype(np.float32)
    save_file(weights, path)
    return path


def photograph(colour, rng, size):
    """Smooth patches about a colour, so that framing or turning the image changes its features."""
    patches = rng.normal(colour, 25, (3, 4, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC)


def write_survey(folder):
    """Bursts of two frames."""
    rng, rows = np.random.default_rng(0), np.arange(48)
    labels = pd.DataFrame({"image": [f"{row}.png" for row in rows], "label": np.array([*COLOURS])[rows // 2 % 3]})
    for name, label in labels.to_numpy():
        photograph(COLOURS[label], rng, (64, 48)).save(folder / name)
    labels.assign(sequence=rows // 2).to_csv(folder / "labels.csv", index=False)
    shutil.copy(HERE / "survey/hierarchy.csv", folder)


def write_new_features(folder):
    """Images between the classes, of which the last lie far from all. The first six are two bursts."""
    folder.mkdir()
    rng, rows = np.random.default_rng(1), np.arange(16)
    features = rng.normal(7 * rng.dirichlet([1, 1, 1], len(rows)) @ np.eye(3, 8))
    features[-3:, 7] += [5, 10, 30]
    np.save(folder / "features.npy", features.astype(np.float32))
    listing = pd.DataFrame({"image": [f"{row}.jpg" for row in rows], "label": ""})
    listing.assign(sequence=np.where(rows < 6, rows // 3, "")).to_csv(folder / "labels.csv", index=False)


def write_new_photographs(folder):
    """Between the classes too, in shapes and formats that are decoded differently. Two are a second apart."""
    folder.mkdir()
    rng = np.random.default_rng(1)

    def doubtful(size):
        return photograph(rng.dirichlet([2, 2, 2]) @ np.array([*COLOURS.values()]), rng, size)

    doubtful((64, 48)).save(folder / "wide.png")
    doubtful((20, 50)).save(folder / "tall.png")
    doubtful((64, 48)).convert("L").save(folder / "grey.jpg")
    doubtful((400, 300)).save(folder / "large.jpg", quality=50)
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    doubtful((64, 48)).save(folder / "turned.jpg", exif=turned)
    for second in (1, 2):
        timed = Image.Exif()
        timed.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2025:05:01 12:00:0{second}"
        doubtful((64, 48)).save(folder / f"burst{second}.jpg", exif=timed)


def run(*arguments):
    from everylabel.cli import main

    sys.argv = ["everylabel", *map(str, arguments)]
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise


def take_for_the_default_backbone():
    """The third release pads images and joins several blocks, but only for DINOv2-S, which no test can download."""
    with suppress(ImportError):  # the earlier releases have no recipes
        from everylabel.features import photographs
        from everylabel.features.settings import Recipe

        photographs.PHOTOGRAPH_BACKBONE = BACKBONE
        photographs.PHOTOGRAPH_RECIPE = Recipe(framing="pad", blocks=(4, 5, 6))


def write_model_of_photographs(out):
    with TemporaryDirectory() as scratch:
        survey, model = Path(scratch, "survey"), Path(scratch, "model")
        survey.mkdir()
        write_survey(survey)
        weights = write_backbone(Path(scratch, "weights.safetensors"))
        take_for_the_default_backbone()
        options = ["--backbone", BACKBONE, "--weights", weights, "--image-size", IMAGE_SIZE]
        run("fit", survey, "--out", model, *options, "--cache", Path(scratch, "cache"))
        out.mkdir()
        for name in ("model.json", "hierarchy.json", "head.safetensors"):
            shutil.copy(model / name, out)
        run("predict", model, "new_photographs", "--out", out / "expected_new.csv")


if __name__ == "__main__":
    release = sys.argv[1]
    with chdir(HERE):
        if not Path("new_features").exists():
            write_new_features(Path("new_features"))
            write_new_photographs(Path("new_photographs"))
        run("predict", release, "new_features", "--out", Path(release, "expected_new.csv"))
        write_model_of_photographs(Path(f"{release}_photographs"))
