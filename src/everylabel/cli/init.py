"""`everylabel init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from everylabel.studies import project as task


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the project.")],
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Renew a project of an earlier release. Its results and studies stay.")
    ] = False,
) -> None:
    """Write a project with the studies into a folder, ready for snakemake. Overwrites nothing."""
    if not upgrade:
        task.init(folder)
        print(f"The project is ready. For the demo:\n  cd {shlex.quote(str(folder))}\n  snakemake --cores all")
    elif backup := task.upgrade(folder):
        print(
            f"The project now runs the installed workflow. The files that were replaced are in {backup}.\n"
            "A dry run (-n) shows what the new code would compute again. To keep all finished runs as they are, add\n"
            "  --rerun-triggers mtime"
        )
    else:
        print("The project is up to date.")
