"""Scores the stored labels and predictions, a row per run."""

from itertools import product
from pathlib import Path

import pandas as pd

from everylabel.common.messages import progress
from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.budget.votes import COLUMNS, KEY, score_votes


def main(datasets: list[str], strategies: list[str], slices: list[int], seeds: list[int], out: Path) -> None:
    rows, groups = [], list(product(datasets, strategies, slices))
    for dataset, strategy, number in progress(groups, "Scoring"):
        rows += score_votes(out.parent, dataset, strategy, number, seeds)
    columns = [*COLUMNS, "failure"] if any("failure" in row for row in rows) else COLUMNS
    write_csv(out, pd.DataFrame(rows, columns=columns).astype({"budget": float}).sort_values(KEY))


if __name__ == "__main__":
    run_step(main)
