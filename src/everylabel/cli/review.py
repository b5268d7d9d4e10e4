from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from everylabel.cli.options import Encoding
from everylabel.common.text import reading_as


def review(
    data: Annotated[Path, Argument(metavar="DIR", help="The folder or archive that the model was fitted on.")],
    out: Annotated[Path, Option("--out", metavar="MODEL", help="The model's folder, where answers.csv goes.")],
    name: Annotated[str | None, Option(help="The name to save answers under. By default, your login.")] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="The port of the page. By default 8765, or a free one if that is taken."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    encoding: Encoding = None,
) -> None:
    """Open a page on this computer on which to check images, one by one or in a grid.

    Each answer is saved at once, in the model's folder, and the next fit learns from it.
    """
    from everylabel.review.command import run_review

    with reading_as(encoding):
        run_review(data, out, reviewer=name, port=port, opens_browser=browser)
