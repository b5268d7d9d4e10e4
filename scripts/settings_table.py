"""Renders Table I, the settings of fine-tuning."""

from pathlib import Path
from typing import Any

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.paper_tables import settings_table
from everylabel.studies.presentation.table import write_table


def main(datasets: dict[str, Any], out: Path) -> None:
    write_table(settings_table(datasets), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
