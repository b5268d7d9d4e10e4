"""Scores the stored labels and predictions, a row per run."""

from itertools import product
from pathlib import Path
from typing import Any

from everylabel.common.progress import progress
from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.budget.scoring import DatasetFiles, as_frame, score_strategy


def main(grid: dict[str, Any], out: Path) -> None:
    groups = list(product(grid["datasets"], grid["strategies"], grid["slices"]))
    rows = [
        row
        for dataset, strategy, number in progress(groups, "Scoring")
        for row in score_strategy(DatasetFiles(out.parent, dataset), strategy, number, grid["seeds"])
    ]
    write_csv(out, as_frame(rows))


if __name__ == "__main__":
    run_step(main)
