"""Draws quality against budget for one dataset."""

from pathlib import Path

from everylabel.budget.scoring import read_budget_runs
from everylabel.common.steps import run_step
from everylabel.reporting.about import About
from everylabel.reporting.budget.curves import budget_curves
from everylabel.reporting.style import save_figure


def main(runs: Path, about: Path, out: Path) -> None:
    rows, dataset = read_budget_runs(runs), About.read(about)
    save_figure(budget_curves(rows[rows.dataset == dataset.dataset], dataset), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
