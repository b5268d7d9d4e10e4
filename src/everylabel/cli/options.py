"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of those CSV files that are not in UTF-8, such as cp1252.")
]
Trust = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="An annotator who is an expert, and whose labels overrule others. May be repeated."),
]
Backbone = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The pretrained network that turns images into features: a timm model's name, or hf-hub:OWNER/MODEL. "
        "By default, DINOv2-S.",
    ),
]
Weights = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A .safetensors file with the backbone's weights. Without --backbone, it must fit resnet50.a1_in1k.",
    ),
]
ImageSize = Annotated[
    int | None,
    Option(metavar="PIXELS", min=8, max=4096, help="The size at which the backbone sees images. By default, 224."),
]
Cache = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where to keep features and weights. By default, ~/.cache/everylabel on Linux."),
]
