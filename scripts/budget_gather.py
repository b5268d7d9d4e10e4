"""Joins the predictions of fine-tuning runs, one per budget, into the file that a frozen job writes at once."""

from pathlib import Path

from everylabel.budget.delivery import read_runs, write_runs
from everylabel.common.steps import run_step


def main(predictions: list[Path], out: Path) -> None:
    write_runs(out, [run for path in predictions for run in read_runs(path)])


if __name__ == "__main__":
    run_step(main)
