"""`everylabel init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from everylabel.tasks import init as task
from everylabel.tasks.init import PARTS, PROFILE

__all__ = ["PARTS", "PROFILE", "init"]


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the project.")]) -> None:
    """Write the workflow and its studies into a folder, ready for snakemake. Overwrites nothing."""
    task.init(folder)
    print(f"The project is ready. For the demo:\n  cd {shlex.quote(str(folder))}\n  snakemake --cores all")
