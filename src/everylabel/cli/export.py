from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.options import Encoding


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
