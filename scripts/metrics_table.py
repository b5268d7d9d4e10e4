"""Renders the table of hierarchical metrics and calibration as CSV, Markdown and LaTeX."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.metrics_table import metrics_table
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.table import write_table


def main(runs: Path, about: list[Path], out: Path) -> None:
    write_table(metrics_table(read_runs_csv(runs), [About.read(path) for path in about]), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
