"""The commands that exchange data with other tools: `convert` and `export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from everylabel.cli.survey import taking
from everylabel.common.messages import InputError
from everylabel.exchange.options import ConvertOptions, ExportOptions


@taking(ConvertOptions)
def convert(
    source: Annotated[
        Path, Argument(metavar="SRC", help="The export or model output: a file, a folder or an archive.")
    ],
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="DIR",
            help="A new folder, or that of an earlier conversion. A model's output can also go into your own survey.",
        ),
    ],
    join: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Count the class OLD as NEW, as in GRFF=GIRAFFE. May be repeated."),
    ] = None,
    **given: Any,
) -> None:
    """Turn a tool's export into a folder for `fit` and `votes`, or add a model's output to one.

    Reads labels from Camtrap DP, COCO Camera Traps, camtrapR, Wildlife Insights, Timelapse, iNaturalist, Zooniverse,
    EcoTaxa, Label Studio, CVAT, Mechanical Turk and tables of votes, and classes from checklists. The output of
    SpeciesNet, MegaDetector, AddaxAI, DeepFaune or pybioclip becomes suggestions.csv.
    """
    from everylabel.exchange.convert import convert

    print(convert(source, out, join=dict(map(_pair, join or ())), **given).account)
    print(f"Wrote {out}")


def _pair(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise InputError(f'--join is "{text}". Give two names with = between them, as in --join GRFF=GIRAFFE.')
    return old, new


@taking(ExportOptions)
def export(
    survey: Annotated[Path, Argument(metavar="DIR", help="The folder of the survey.")],
    model: Annotated[Path, Option("--model", metavar="MODEL", help="The folder of the model that was fitted on it.")],
    out: Annotated[Path, Option("--out", metavar="OUT", help="A folder for the files, or one .json or .tsv file.")],
    **given: Any,
) -> None:
    """Write a model's results in the format of the tool that your data lives in.

    The results are marked as a machine's. People's labels and all other fields stay as they were.
    """
    from everylabel.exchange.export import export

    print(export(survey, model, out, **given).account)
    print(f"Wrote {out}")
