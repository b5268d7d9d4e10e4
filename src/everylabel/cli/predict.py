from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.fit import require_share
from everylabel.cli.options import Encoding
from everylabel.common.text import reading_as


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that `everylabel fit` has made.")],
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Images, folders of them, or a .npy file.")],
    out: Annotated[Path | None, Option(help="The CSV file to write. By default, standard output.")] = None,
    top: Annotated[int, Option(min=1, help="How many leaves to list for each image.")] = 5,
    confidence: Annotated[float, Option(callback=require_share, help="What the prediction must reach.")] = 0.9,
    encoding: Encoding = None,
) -> None:
    """List each image's likeliest leaves, and the most precise node that is sure enough."""
    from everylabel.tasks.predict import run_predict

    with reading_as(encoding):
        run_predict(model, images, out, top=top, confidence=confidence)
