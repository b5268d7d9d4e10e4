"""The real datasets of the accuracy benchmarks, with their features. Those are extracted once, into `cache/`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from studies import REPOSITORY, development_split

from everylabel.annotations.table import Annotations
from everylabel.common.archives import as_folder
from everylabel.features.images import inspect_images
from everylabel.features.names import NameScorer
from everylabel.features.photographs import Extractor
from everylabel.features.settings import BackboneSettings
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.formats.votes import DCIC, read_voted_images
from everylabel.studies.datasets.locate import data_folder

CACHE = REPOSITORY / "cache"
DINOV2, RESNET18 = "vit_small_patch14_dinov2.lvd142m", "resnet18.a1_in1k"
SURVEYS = {  # the archive, the backbone, the image size
    "birds": ("birds100", DINOV2, 224),
    "weak birds": ("birds100", RESNET18, 96),
    "plankton": ("plankton", DINOV2, 112),
    "camera": ("camera-trap", DINOV2, 224),
}
# North American animals that the camera never saw. With them, two thirds of its list are absent.
ABSENT_SPECIES = {
    "ungulate": ["moose", "mule deer", "white-tailed deer", "pronghorn", "bighorn sheep", "bison", "horse"],
    "canid": ["wolf"],
    "cat": ["lynx", "domestic cat"],
    "carnivore": ["raccoon", "badger", "marten", "river otter", "wolverine", "grizzly bear"],
    "mammal": ["opossum", "armadillo", "porcupine", "beaver", "jackrabbit", "marmot"],
    "animal": ["raven", "grouse"],
}


class Survey(NamedTuple):
    tree: Hierarchy
    sheet: pd.DataFrame  # labels.csv
    features: np.ndarray
    truth: np.ndarray

    def select(self, rows: np.ndarray) -> "Survey":
        return Survey(self.tree, self.sheet.iloc[rows], self.features[rows], self.truth[rows])

    @property
    def bursts(self) -> np.ndarray:
        return pd.factorize(self.sheet.sequence)[0] if "sequence" in self.sheet else np.arange(len(self.sheet))


class Voted(NamedTuple):
    votes: Annotations
    features: np.ndarray | None
    truth: np.ndarray  # positions in `votes.classes`


@cache
def survey(name: str) -> Survey:
    archive, backbone, size = SURVEYS[name]
    with as_folder(data_folder() / f"{archive}.tar.gz") as folder:
        root = folder / archive
        tree, sheet = Hierarchy.read(root / "hierarchy.csv"), pd.read_csv(root / "labels.csv")
        features = _features(archive, [root / image for image in sheet.image], backbone, size)
    return Survey(tree, sheet, features, tree.index(sheet.label))


def split(name: str, *, on_test: bool) -> tuple[Survey, Survey]:
    """The images to train on, and those to score: the test set, or else a third of the training images."""
    whole = survey(name)
    train, test = (whole.select(np.flatnonzero(whole.sheet.split == part)) for part in ("train", "test"))
    if on_test:
        return train, test
    is_held = train.bursts % 3 == 2 if "sequence" in train.sheet else development_split(train.truth)
    return train.select(np.flatnonzero(~is_held)), train.select(np.flatnonzero(is_held))


def training_images(name: str) -> Survey:
    return split(name, on_test=True)[0]


@cache
def embeddings(name: str) -> Survey:
    """The training images of `birds100`, `camera-trap`, `missouri` or `plankton`, as DINOv2-S sees them at 224 px."""
    path = data_folder() / "embeddings" / f"{name}.npz"
    tree, stored = Hierarchy.read(path.with_suffix(".csv")), np.load(path)
    sequences = stored["sequence"] if "sequence" in stored else np.arange(len(stored["y"]))
    sheet = pd.DataFrame({"label": stored["y"], "sequence": sequences})
    whole = Survey(tree, sheet, stored["x"].astype(np.float32), tree.index(sheet.label))
    return whole.select(np.flatnonzero(stored["train"]))


@cache
def with_names(name: str) -> tuple[Survey, np.ndarray]:
    """Training images, and their probabilities by the default model for names, with a column per leaf.

    `name` is `birds`, `camera`, `animals`, or `regional camera`, whose list has the species of ABSENT_SPECIES too.
    """
    if name == "animals":
        archive, data = name, animals()
    else:
        archive, data = SURVEYS[name.removeprefix("regional ")][0], training_images(name.removeprefix("regional "))
    if is_regional := name.startswith("regional"):
        absent = [(species, group) for group, own in ABSENT_SPECIES.items() for species in own]
        tree = Hierarchy.from_edges([*data.tree.edges(), *absent])
        data = data._replace(tree=tree, truth=tree.index(data.sheet.label))
    file = CACHE / "benchmarks" / f"{archive}{'-regional' * is_regional}-names.npy"
    if not file.exists():
        with as_folder(data_folder() / f"{archive}.tar.gz") as folder:
            paths = [folder / archive / image for image in data.sheet.image]
            np.save(file, NameScorer(paths, inspect_images(paths)[0], data.tree, cache=CACHE).scores(range(len(paths))))
    return data, np.exp(np.load(file))


def animals() -> Survey:
    with as_folder(data_folder() / "animals.tar.gz") as folder:
        sheet = pd.read_csv(folder / "animals" / "truth.csv")
        features = _features("animals", [folder / "animals" / image for image in sheet.image], DINOV2, 224)
    tree = Hierarchy.from_edges((label, "animal") for label in sheet.label)
    return Survey(tree, sheet, features, tree.index(sheet.label))


@cache
def plankton_taxa() -> pd.DataFrame:
    with as_folder(data_folder() / "plankton.tar.gz") as folder:
        return pd.read_csv(folder / "plankton" / "taxa-of-classes.csv", index_col="label")


@cache
def real_votes(name: str) -> Voted:
    """`duck`, `face`, `product` or `labelme`."""
    with as_folder(data_folder() / ("labelme.tar.gz" if name == "labelme" else "crowd-votes")) as folder:
        voted = read_voted_images(folder / name)
        truth = pd.read_csv(folder / f"{name}-truth.csv", index_col="image", dtype=str).label[voted.names]
        features = None if voted.images.feature_rows is None else np.array(voted.images.given_features())
    return Voted(voted.votes, features, pd.Index(voted.votes.classes).get_indexer(truth))


@cache
def cifar10h(folds: tuple[int, ...], size: int) -> Voted:
    """With ResNet-18's features. The class with the most of an image's fifty or so votes counts as its true one."""
    with as_folder(data_folder() / "CIFAR10H.zip") as folder:
        voted = DCIC.read_voted_images(folder / "CIFAR10H")
        rows = np.flatnonzero(np.isin(voted.folds, folds))
        paths = np.array(voted.images.paths())[rows].tolist()
        features = _features(f"cifar10h-{''.join(map(str, folds))}", paths, RESNET18, size)
    votes = voted.votes.of_images(rows)
    return Voted(votes, features, votes.counts.argmax(axis=1))


def _features(name: str, paths: Sequence[Path], backbone: str, size: int) -> np.ndarray:
    file = CACHE / "benchmarks" / f"{name}-{backbone}-{size}.npy"
    if not file.exists():
        from everylabel.features.weights import download_weights

        settings, weights = (
            BackboneSettings(backbone=backbone, image_size=size),
            download_weights(backbone, CACHE / "weights"),
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, Extractor(settings, weights).features(paths, CACHE, threads=1))
    return np.load(file)
