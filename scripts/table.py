"""Renders one of Tables II to V as CSV, Markdown and LaTeX."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.paper_tables import paper_table
from everylabel.studies.imprecise.runs import collect_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.markup import write_table


def main(metrics: list[Path], about: list[Path], out: Path) -> None:
    table = paper_table(out.stem, collect_runs(metrics), [About.read(path) for path in about])
    write_table(table, out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
