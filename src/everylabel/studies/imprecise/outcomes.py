"""metrics/<dataset>/outcomes.npz: every run's outcome on every test image, small enough for a record to keep whole."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from everylabel.common.files import atomic, require_version
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.metrics.ranking import Outcomes, image_outcomes
from everylabel.studies.imprecise.runs import run_name
from everylabel.training.predictions import read_runs

FORMAT_VERSION = 1


def predicted_outcomes(folder: Path, predictions: Iterable[Path]) -> dict[str, Outcomes]:
    """The outcomes by `run_name`, from files of predictions in a study's results."""

    @cache
    def test_set(dataset: str) -> tuple[Hierarchy, Indices]:
        data = folder / "data" / dataset
        return Hierarchy.read(data / "hierarchy.json"), np.load(data / "test_labels.npy")

    found = {}
    for run in (run for path in predictions for run in read_runs(path)):
        tree, truth = test_set(run.facts["dataset"])
        found[run_name(run.facts)] = image_outcomes(tree, run.ranking, truth)
    return found


def write_outcomes(path: Path, outcomes: dict[str, Outcomes]) -> None:
    names = sorted(outcomes)  # similar runs side by side compress well
    with atomic(path) as partial:
        matrix = np.column_stack([outcomes[name] for name in names])
        np.savez_compressed(partial, version=FORMAT_VERSION, runs=names, outcomes=matrix)


def read_outcomes(path: Path) -> dict[str, Outcomes]:
    with np.load(path, allow_pickle=False) as stored:
        require_version(path, stored["version"].item(), FORMAT_VERSION)
        return dict(zip(stored["runs"].tolist(), stored["outcomes"].T, strict=True))
