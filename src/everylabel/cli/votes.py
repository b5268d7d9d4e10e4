from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from everylabel.cli.options import Backbone, Cache, Encoding, ImageSize, Trust, Weights
from everylabel.common.text import reading_as


def votes(
    data: Annotated[Path, Argument(metavar="DIR", help="A folder or archive with votes.csv.")],
    out: Annotated[
        Path,
        Option("--out", metavar="OUT", help="A folder for the consensus labels (labels.csv) and the other tables."),
    ],
    next_images: Annotated[
        int | None, Option("--next", metavar="N", min=1, help="List the N images that need another vote most.")
    ] = None,
    votes_only: Annotated[
        bool, Option("--votes-only", help="Judge by the votes alone, and not by what the images look like.")
    ] = False,
    backbone: Backbone = None,
    weights: Weights = None,
    image_size: ImageSize = None,
    cache: Cache = None,
    encoding: Encoding = None,
    trust: Trust = None,
) -> None:
    """Find consensus labels for images whose votes are few, wrong or disputed."""
    if votes_only and (backbone or weights or image_size):
        raise BadParameter("--votes-only uses no images, and so no --backbone, --weights or --image-size.")
    from everylabel.features.photographs import ImageOptions
    from everylabel.model.votes import votes as weigh

    with reading_as(encoding):
        images = None if votes_only else ImageOptions(backbone, weights, image_size, cache)
        print(weigh(data, out, next_images=next_images, images=images, trust=trust or ()).summary)
