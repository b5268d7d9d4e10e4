"""What decides a backbone's features, beside its weights. Needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from everylabel.common.messages import InputError
from everylabel.common.settings import Settings

PHOTOGRAPH_BACKBONE = "vit_small_patch14_dinov2.lvd142m"  # the default of `fit` and `votes`
NAMES_MODEL = "hf-hub:timm/ViT-B-16-SigLIP2"  # the default of `fit --names`

# The number formats that a network computes in, which also name the folders that keep their features apart.
INTEGERS, SINGLE, HALVES = "onnx-int8", "float32", ("bfloat16", "float16")

Framing = Literal["squash", "pad", "crop"]


class BackboneSettings(Settings):
    backbone: str = "resnet50.a1_in1k"
    """A timm model, or hf-hub:owner/model. The frozen regime uses a dataset's own features.npy, where there is one."""
    image_size: Annotated[int, Field(ge=8, le=4096)] = 224
    """Images are resized to a square of this many pixels."""
    crop_size: Annotated[int, Field(ge=8)] | None = None
    """Then cropped: at random for fine-tuning, else in the centre. By default, not at all."""
    precision: Literal["auto", "float32", "reduced"] = "auto"
    """`auto` is mixed precision for fine-tuning on a GPU, and float32 for all else."""

    @property
    def crop(self) -> int:
        return self.crop_size or self.image_size


class ImageOptions(Settings):
    """What a user says about the backbone. Saying anything but `cache` makes images count instead of features.npy."""

    backbone: str | None = None
    """The pretrained network that turns images into features: a timm model's name, or hf-hub:OWNER/MODEL.
    By default, DINOv2-S."""
    weights: Path | None = None
    """A .safetensors file with the backbone's weights. Without --backbone, it must fit resnet50.a1_in1k."""
    image_size: int | None = Field(default=None, ge=8, le=4096)
    """The size in pixels at which the backbone sees images. By default, 224."""
    cache: Path | None = None
    """Where to keep features and weights. By default, ~/.cache/everylabel on Linux."""

    @property
    def asks_for_images(self) -> bool:
        return bool(self.backbone or self.weights or self.image_size)

    def require_usable(self) -> None:
        if self.weights and not (self.weights.is_file() and self.weights.suffix == ".safetensors"):
            raise InputError(f"--weights: {self.weights} is not a .safetensors file. Pickled weights are never loaded.")


@dataclass(frozen=True)
class Recipe:
    """How features are taken from a backbone. A fitted model stores its recipe, and predicts with the same."""

    framing: Framing = "squash"
    """How an oblong image becomes a square: by distorting it, by adding margins, or by cutting off its ends."""
    interpolation: str = "bicubic"
    blocks: tuple[int, ...] = ()
    """The blocks of a vision transformer, from 1, whose class tokens are joined. Without any, its own output counts."""
    with_mean_patch: bool = False
    """Whether the mean of each block's patch tokens follows its class token."""
    is_fast: bool = False
    """Whether to compute in 16-bit floats where the device can."""
    in_integers: bool = False
    """Whether to compute in 8-bit integers, on the CPU. A model that learned from such features errs more on others."""


PLAIN = Recipe()  # of the studies, and of the first release's models
# For PHOTOGRAPH_BACKBONE, as chosen by benchmarks/choose_features.py (docs/performance.md).
PHOTOGRAPH_RECIPE = Recipe(framing="pad", blocks=tuple(range(5, 13)), is_fast=True)
