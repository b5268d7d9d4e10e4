from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.fit import require_share
from everylabel.cli.options import Cache, Encoding
from everylabel.common.text import reading_as


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that `everylabel fit` has made.")],
    images: Annotated[
        list[Path], Argument(metavar="IMAGES...", help="Images, folders of them, or a .npy file of features.")
    ],
    out: Annotated[Path | None, Option(help="The CSV file to write. By default, standard output.")] = None,
    top: Annotated[int, Option(min=1, help="How many of the likeliest classes to list for each image.")] = 5,
    confidence: Annotated[
        float,
        Option(
            callback=require_share,
            help="The probability that a prediction must reach. Below it, the prediction is coarser.",
        ),
    ] = 0.9,
    encoding: Encoding = None,
    cache: Cache = None,
) -> None:
    """List each image's likeliest classes, and the most precise class that the model is sure enough of.

    Features are kept, so a second run takes seconds, and an interrupted one goes on where it stopped.
    """
    from everylabel.model.predict import run_predict

    with reading_as(encoding):
        run_predict(model, images, out, top=top, confidence=confidence, cache=cache)
