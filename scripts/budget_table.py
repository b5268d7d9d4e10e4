"""Renders a leaderboard, or the table of datasets, as CSV, Markdown and LaTeX."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.budget.record import budget_tables
from everylabel.studies.presentation.markup import write_table


def main(runs: Path, out: Path) -> None:
    write_table(budget_tables(runs.parent)[out.stem], out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
