from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.options import Encoding


def convert(
    source: Annotated[Path, Argument(metavar="SRC", help="The export: a file, a folder or an archive.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="A new folder, or that of an earlier conversion.")],
    hierarchy: Annotated[Path | None, Option(help="A checklist that says where the export's taxa belong.")] = None,
    question: Annotated[str | None, Option(help="Whose answers are the labels, where several were asked.")] = None,
    fetch: Annotated[bool, Option("--fetch", help="Download images that are web addresses. Resumes.")] = False,
    encoding: Encoding = None,
) -> None:
    """Turn a tool's export into a folder for `fit` and `votes`.

    Reads Camtrap DP, Wildlife Insights, iNaturalist, Zooniverse, EcoTaxa, Label Studio, Mechanical Turk, tables of
    votes and checklists.
    """
    from everylabel.tasks.convert import convert

    print(convert(source, out, hierarchy=hierarchy, question=question, fetch=fetch, encoding=encoding).account)
    print(f"Wrote {out}")
