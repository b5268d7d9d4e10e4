"""Scores stored predictions with every metric of runs.csv. No step that trains reads the test labels."""

from pathlib import Path
from typing import Any

import numpy as np

from everylabel.common.files import write_json
from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.ranking import is_at_chance, score_run
from everylabel.training.predictions import read_runs


def main(
    predictions: list[Path], hierarchy: Path, labels: Path, out: list[Path], presentation: dict[str, Any] | None = None
) -> None:
    """`presentation` has, under "method" and under "noise", what to add to the runs of each, such as a title."""
    tree, truth = Hierarchy.read(hierarchy), np.load(labels)
    for source, target in zip(predictions, out, strict=True):
        runs = []
        for run in read_runs(source, with_probabilities=False):
            runs.append(run.facts | score_run(tree, run.ranking, truth, run.confidence))
            for column, added in (presentation or {}).items():
                runs[-1] |= added.get(run.facts[column], {})
            if run.facts["samples"] and is_at_chance(tree.leaf_nodes[run.ranking[:, 0]], truth):
                runs[-1].setdefault("failure", "at_chance")
        if failed := [run for run in runs if "failure" in run]:
            log.warning("%s: %d of %d runs diverged or stay at chance.", source, len(failed), len(runs))
        write_json(target, {"version": 1, "runs": runs})


if __name__ == "__main__":
    run_step(main)
