"""metrics/<dataset>/outcomes.npz: every run's outcome on every test image, small enough for a record to keep whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from everylabel.common.files import atomic, require_version
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.outcomes import Outcomes, image_outcomes
from everylabel.studies.imprecise.runs import run_name
from everylabel.studies.records.contents import Contents, outcomes_file
from everylabel.training.predictions import read_runs

FORMAT_VERSION = 1


def predicted_outcomes(folder: Path, contents: Contents, dataset: str) -> Iterator[tuple[dict[str, Any], Outcomes]]:
    """With its facts, of each run whose predictions are kept."""
    tree = Hierarchy.read(folder / "data" / dataset / "hierarchy.json")
    truth, own = np.load(folder / "data" / dataset / "test_labels.npy"), contents.datasets[dataset]
    for name in own.run_files(own.seeds_with_predictions):
        for run in read_runs(folder / "predictions" / dataset / f"{name}.npz"):
            yield run.facts, image_outcomes(tree, run.ranking, truth)


def write_outcomes(folder: Path, contents: Contents) -> Contents:
    for dataset in contents.datasets:
        found = {run_name(facts): outcomes for facts, outcomes in predicted_outcomes(folder, contents, dataset)}
        names = sorted(found)  # similar runs side by side compress well
        with atomic(folder / outcomes_file(dataset)) as partial:
            matrix = np.column_stack([found[name] for name in names])
            np.savez_compressed(partial, version=FORMAT_VERSION, runs=names, outcomes=matrix)
    return contents.model_copy(update={"has_outcomes": True})


def read_outcomes(folder: Path, contents: Contents) -> dict[str, Outcomes]:
    """By `run_name`. Records of the first release have none."""
    found: dict[str, Outcomes] = {}
    for path in [folder / outcomes_file(dataset) for dataset in contents.datasets] * contents.has_outcomes:
        with np.load(path, allow_pickle=False) as stored:
            require_version(path, stored["version"].item(), FORMAT_VERSION)
            found |= dict(zip(stored["runs"].tolist(), stored["outcomes"].T, strict=True))
    return found
