from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from everylabel.cli.options import Encoding, Trust
from everylabel.common.text import reading_as


def votes(
    data: Annotated[Path, Argument(metavar="DIR", help="A folder or archive with votes.csv.")],
    out: Annotated[Path, Option("--out", metavar="OUT", help="A folder for labels.csv and the reports.")],
    next_images: Annotated[
        int | None, Option("--next", metavar="N", min=1, help="List the N images most worth another vote.")
    ] = None,
    votes_only: Annotated[bool, Option("--votes-only", help="Use neither images nor features.")] = False,
    backbone: Annotated[str | None, Option(help="A timm model or hf-hub:NAME. By default, DINOv2-S.")] = None,
    weights: Annotated[Path | None, Option(help="A .safetensors file for it; alone, for resnet50.a1_in1k.")] = None,
    image_size: Annotated[int | None, Option(min=8, max=4096, help="In pixels. By default, 224.")] = None,
    cache: Annotated[Path | None, Option(help="For features and weights. By default, ~/.cache/everylabel.")] = None,
    encoding: Encoding = None,
    trust: Trust = None,
) -> None:
    """Find consensus labels for images whose votes are few, wrong or disputed."""
    if votes_only and (backbone or weights or image_size):
        raise BadParameter("--votes-only uses no images, and so no --backbone, --weights or --image-size.")
    from everylabel.features.photographs import ImageOptions
    from everylabel.tasks.votes import votes as weigh

    with reading_as(encoding):
        images = None if votes_only else ImageOptions(backbone, weights, image_size, cache)
        print(weigh(data, out, next_images=next_images, images=images, trust=trust or ()).summary)
