"""The commands that exchange data with other tools: `convert` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.survey import Encoding
from everylabel.common.messages import InputError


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


def export(
    survey: Annotated[Path, Argument(metavar="DIR", help="The folder of the survey.")],
    model: Annotated[Path, Option("--model", metavar="MODEL", help="The folder of the model that was fitted on it.")],
    out: Annotated[Path, Option("--out", metavar="OUT", help="A folder for the files, or one .json or .tsv file.")],
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="camtrap-dp, camtrapr (a table of records), ecotaxa, ecotaxa-predictions, label-studio or "
            "megadetector (for Timelapse). By default, that which the survey was converted from.",
        ),
    ] = None,
    best_leaf: Annotated[
        bool,
        Option("--best-leaf", help="Write each image's likeliest precise class, however unsure the model is."),
    ] = False,
    image_tag: Annotated[
        str | None,
        Option(metavar="NAME", help="The name of your Label Studio project's Image tag, which its flat exports lack."),
    ] = None,
    minutes: Annotated[
        float | None,
        Option(help="For camtrapr, the longest gap between the frames of one record. By default, that of the fit."),
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Write a model's results in the format of the tool that your data lives in.

    The results are marked as a machine's. People's labels and all other fields stay as they were.
    """
    from everylabel.exchange.export import export

    exported = export(
        survey, model, out, format=format, best_leaf=best_leaf, image_tag=image_tag, minutes=minutes, encoding=encoding
    )
    print(exported.account)
    print(f"Wrote {out}")
