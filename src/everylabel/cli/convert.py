from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.options import Encoding
from everylabel.common.errors import InputError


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
    hierarchy: Annotated[Path | None, Option(help="A checklist that says where the export's taxa belong.")] = None,
    question: Annotated[
        str | None, Option(help="The question whose answers are the labels, where several were asked.")
    ] = None,
    join: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Count the class OLD as NEW, as in GRFF=GIRAFFE. May be repeated."),
    ] = None,
    fetch: Annotated[
        bool, Option("--fetch", help="Download the images that are web addresses. Run it again to go on.")
    ] = False,
    fetch_speed: Annotated[
        float, Option(metavar="N", help="Multiply the limits of --fetch, which are 2 images and 1 MB a second, by N.")
    ] = 1,
    encoding: Encoding = None,
) -> None:
    """Turn a tool's export into a folder for `fit` and `votes`, or add a model's output to one.

    Reads labels from Camtrap DP, COCO Camera Traps, camtrapR, Wildlife Insights, Timelapse, iNaturalist, Zooniverse,
    EcoTaxa, Label Studio, CVAT, Mechanical Turk and tables of votes, and classes from checklists. The output of
    SpeciesNet, MegaDetector, AddaxAI, DeepFaune or pybioclip becomes suggestions.csv.
    """
    from everylabel.exchange.convert import convert

    pairs = dict(map(_pair, join or ()))
    result = convert(
        source,
        out,
        hierarchy=hierarchy,
        question=question,
        join=pairs,
        fetch=fetch,
        fetch_speed=fetch_speed,
        encoding=encoding,
    )
    print(result.account)
    print(f"Wrote {out}")


def _pair(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise InputError(f'--join is "{text}". Give two names with = between them, as in --join GRFF=GIRAFFE.')
    return old, new
