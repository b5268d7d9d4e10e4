"""Renders the table of hierarchical metrics and calibration as CSV, Markdown and LaTeX."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.dataset_runs import by_dataset
from everylabel.studies.imprecise.tables import table_of_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.table import write_table


def main(runs: Path, about: list[Path], out: Path) -> None:
    datasets = by_dataset(read_runs_csv(runs), map(About.read, about))
    write_table(table_of_runs("metrics", datasets), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
