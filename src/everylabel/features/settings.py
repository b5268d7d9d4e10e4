"""What decides a backbone's features, beside its weights. Needs no torch."""

from typing import Annotated, Literal

from pydantic import Field

from everylabel.common.settings import Settings

PHOTOGRAPH_BACKBONE = "vit_small_patch14_dinov2.lvd142m"  # the default of `fit` and `votes`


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
