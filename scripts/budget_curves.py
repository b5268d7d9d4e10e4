"""Draws quality against budget for one dataset."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.budget.figures import budget_curves
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.style import save_figure


def main(runs: Path, about: Path, out: Path) -> None:
    rows, dataset = read_runs_csv(runs), About.read(about)
    save_figure(budget_curves(rows[rows.dataset == dataset.dataset], dataset), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
