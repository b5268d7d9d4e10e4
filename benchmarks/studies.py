"""Gives benchmarks a study's hierarchy, raw features and labels, which the workflow makes if they are not there."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy import Hierarchy
from everylabel.studies.loading import load_study

REPOSITORY = Path(__file__).resolve().parents[1]
# For `load("config/birds100.yaml", **WEAK_FEATURES)`.
WEAK_FEATURES: dict[str, Any] = {
    "name": "birds100-weak",
    "training": {"backbone": "resnet18.a1_in1k", "image_size": 96},
}


class Data(NamedTuple):
    tree: Hierarchy
    train_features: NDArray[Any]
    train_labels: NDArray[Any]
    test_features: NDArray[Any]
    test_labels: NDArray[Any]


def load(study_file: str | Path, **changes: Any) -> Data:
    """The study's first dataset. `changes` are top-level keys of the study."""
    study = load_study({"extends": str(REPOSITORY / study_file)})
    results, dataset = Path("results", changes.get("name", study.name)), next(iter(study.datasets))
    files = [results / "data" / dataset / "hierarchy.json"]
    for part in ("train", "test"):
        files += [results / "features" / dataset / f"{part}.npy", results / "data" / dataset / f"{part}_labels.npy"]
    if not all((REPOSITORY / file).exists() for file in files):
        snakemake(*files, "--configfile", study_file, changes=changes)
    return Data(Hierarchy.read(REPOSITORY / files[0]), *(np.load(REPOSITORY / file) for file in files[1:]))


def snakemake(*arguments: str | Path, changes: dict[str, Any]) -> None:
    config = ["--config", *(f"{key}={json.dumps(value)}".replace('"', "") for key, value in changes.items())]
    command = [
        sys.executable,
        "-m",
        "snakemake",
        *arguments,
        *config * bool(changes),
        "--cores",
        "all",
        "--quiet",
        "all",
    ]
    if subprocess.run(command, cwd=REPOSITORY, check=False).returncode:
        sys.exit("The workflow could not make the data for this benchmark. Is EVERYLABEL_DATA set?")


def development_split(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """True for every third training image of each class. Defaults are chosen on these, never on a test set."""
    order = np.argsort(labels, kind="stable")
    held_out = np.empty(len(labels), bool)
    held_out[order] = (np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])) % 3 == 2
    return held_out
