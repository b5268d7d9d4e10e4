"""Small generated datasets with votes."""

import numpy as np

from everylabel.annotations.table import Annotations
from everylabel.common.spreadsheet import csv_text

CLASSES = ["ant", "bee", "fly"]


def blobs(count=300, *, shares=(1 / 3,) * 3, distance=4.0, seed=0):
    """Features in a cloud per class, and the true classes."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(shares), count, p=shares)
    return (rng.normal(size=(count, 8)) + distance * np.eye(8)[truth]).astype(np.float32), truth


def noisy(truth, wrong, rng, classes=3):
    """`wrong` is the chance of another class, for all votes or for each."""
    return np.where(rng.random(len(truth)) < wrong, (truth + rng.integers(1, classes, len(truth))) % classes, truth)


def anonymous_votes(truth, per_image, wrong, seed=0):
    image = np.repeat(np.arange(len(truth)), per_image)
    rng = np.random.default_rng([seed, 1])  # not the stream that drew the classes
    return Annotations(len(truth), CLASSES, image, noisy(truth[image], wrong, rng))


def write_votes_folder(folder, votes, features=None):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [("image", "label", "annotator")]
    for number, (image, label) in enumerate(zip(votes.image, votes.label, strict=True)):
        rows.append(
            (f"{image}.png", votes.classes[label], votes.annotators and votes.annotators[votes.annotator[number]])
        )
    (folder / "votes.csv").write_text(csv_text(row[: 3 if votes.annotators else 2] for row in rows))
    (folder / "images.csv").write_text("image\n" + "".join(f"{image}.png\n" for image in range(votes.image_count)))
    if features is not None:
        np.save(folder / "features.npy", features)
    return folder


def write_patches(paths, truth):
    """An image of one colour per class."""
    from PIL import Image

    for number, (path, own) in enumerate(zip(paths, truth, strict=True)):
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = 200 * np.eye(3)[own] + np.random.default_rng(number).integers(0, 50, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(path)
