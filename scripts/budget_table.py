"""Renders a leaderboard, or the table of datasets, as CSV, Markdown and LaTeX."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.budget.votes import BudgetPart
from everylabel.studies.presentation.table import write_table


def main(runs: Path, datasets: list[str], out: Path) -> None:
    tables = BudgetPart(folder=runs.parent, study={}, budget_datasets=datasets).tables()
    write_table(tables[out.stem], out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
