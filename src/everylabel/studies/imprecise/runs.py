"""The files from which every table of imprecise labels follows.

runs.csv has a row per run. metrics/<dataset>/outcomes.npz has every run's outcome on every test image, and is small
enough for a record to keep whole.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.files import atomic, read_json, require_version
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.metrics.ranking import Outcomes, image_outcomes
from everylabel.noise.setting import NoiseSetting
from everylabel.training.predictions import RankedRun, read_runs

OUTCOMES_VERSION = 1
KEY = ["dataset", "method", "noise", "level", "inaccuracy", "seed"]
METRICS = ["top1", "top5", "lca_depth"]
COLUMNS = [*KEY, *METRICS, "precise_share", "samples"]
# Records of earlier releases lack these.
FURTHER_METRICS = [
    *("mistake_height", "distance_at_1", "distance_at_5", "distance_at_20"),
    *("hierarchical_precision", "hierarchical_recall", "hierarchical_f1", "macro_top1", "calibration_error"),
]
_ONLY_WHERE_NEEDED = ["method_title", "method_order", "noise_title", "chosen", "failure"]


def run_name(run: Mapping[str, Any]) -> str:
    setting = NoiseSetting(run["noise"], run["level"], run["inaccuracy"])
    return f"{run['dataset']} {run['method']} {setting.name} seed {run['seed']}"


def scored_runs(metrics_files: Iterable[Path]) -> list[dict[str, Any]]:
    return [run for path in metrics_files for run in read_json(path)["runs"]]


def collect_runs(metrics_files: Iterable[Path]) -> pd.DataFrame:
    runs = pd.DataFrame(scored_runs(metrics_files))
    runs = runs[COLUMNS + [name for name in (*FURTHER_METRICS, *_ONLY_WHERE_NEEDED) if name in runs]]
    runs = runs.astype({name: float for name in ("lca_depth", *FURTHER_METRICS) if name in runs})
    return runs.sort_values(KEY, ignore_index=True)


def predicted_runs(folder: Path, files: Iterable[Path]) -> Iterator[tuple[RankedRun, Hierarchy, Indices]]:
    """Each run in these files of predictions, with its hierarchy and its test labels from the study's `folder`."""

    @cache
    def test_set(dataset: str) -> tuple[Hierarchy, Indices]:
        data = folder / "data" / dataset
        return Hierarchy.read(data / "hierarchy.json"), np.load(data / "test_labels.npy")

    for path in files:
        for run in read_runs(path, with_probabilities=False):
            yield run, *test_set(run.facts["dataset"])


def predicted_outcomes(folder: Path, files: Iterable[Path]) -> dict[str, Outcomes]:
    """The outcomes of the `predicted_runs`, by `run_name`."""
    runs = predicted_runs(folder, files)
    return {run_name(run.facts): image_outcomes(tree, run.ranking, truth) for run, tree, truth in runs}


def write_outcomes(path: Path, outcomes: dict[str, Outcomes]) -> None:
    names = sorted(outcomes)  # similar runs side by side compress well
    with atomic(path) as partial:
        matrix = np.column_stack([outcomes[name] for name in names])
        np.savez_compressed(partial, version=OUTCOMES_VERSION, runs=names, outcomes=matrix)


def read_outcomes(path: Path) -> dict[str, Outcomes]:
    with np.load(path, allow_pickle=False) as stored:
        require_version(path, stored["version"].item(), OUTCOMES_VERSION)
        return dict(zip(stored["runs"].tolist(), stored["outcomes"].T, strict=True))
