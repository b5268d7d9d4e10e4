"""Gathers the metrics of all runs in runs.csv."""

from pathlib import Path

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.imprecise.runs import collect_runs


def main(metrics: list[Path], out: Path) -> None:
    write_csv(out, collect_runs(metrics))


if __name__ == "__main__":
    run_step(main)
