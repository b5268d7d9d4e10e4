"""An open_clip model, which embeds images and texts in one space. Only safetensors weights are loaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from everylabel.common.errors import InputError
from everylabel.common.progress import progress
from everylabel.features.crops import Boxes
from everylabel.features.devices import best_device
from everylabel.features.extraction import embed_images
from everylabel.features.projection import Features
from everylabel.features.settings import BackboneSettings, Framing, Recipe

_FRAMINGS: dict[str, Framing] = {"squash": "squash", "shortest": "crop", "longest": "pad"}  # by open_clip's words
_TEXTS_PER_BATCH = 16


def embed_photographs(
    folder: Path, paths: Sequence[Path], threads: int | None, boxes: Boxes | None = None
) -> Iterator[tuple[int, Features]]:
    """Each photograph's position in `paths` and its embedding. It is framed as the model's makers framed theirs."""
    tower = _ImageTower(_load(folder).get_submodule("visual"))
    interpolation = "bilinear" if tower.inputs["interpolation"] == "bilinear" else "bicubic"
    recipe = Recipe(framing=_FRAMINGS[tower.inputs["resize_mode"]], interpolation=interpolation, is_fast=True)
    return embed_images(
        tower, paths, BackboneSettings(image_size=tower.image_size), recipe, threads=threads, boxes=boxes
    )


def embed_texts(folder: Path, texts: Sequence[str]) -> Iterator[Features]:
    """Always in float32, since an error in a name's embedding would bear on every photograph."""
    import open_clip

    device = best_device(allow_mps=True)
    model = _load(folder).to(device)
    tokenize = open_clip.get_tokenizer(f"local-dir:{folder}")
    with progress(None, "Reading the class names", total=len(texts), unit=" names") as bar:
        for start in range(0, len(texts), _TEXTS_PER_BATCH):
            tokens = tokenize(list(texts[start : start + _TEXTS_PER_BATCH])).to(device)
            with torch.inference_mode():
                embeddings = model.encode_text(tokens).cpu().numpy()  # type: ignore[operator]
            yield from embeddings
            bar.update(len(embeddings))


def _load(folder: Path) -> nn.Module:
    import open_clip

    try:
        return open_clip.create_model(f"local-dir:{folder}", require_pretrained=True).eval()
    except Exception as error:  # open_clip, timm and safetensors share no base class
        raise InputError(
            f"open_clip {open_clip.__version__} cannot load the model in {folder} ({str(error).splitlines()[0]}). "
            "Choose another model for the names."
        ) from None


class _ImageTower(nn.Module):
    """From a batch of uint8 images, as (batch, height, width, 3), to embeddings."""

    mean: Tensor
    std: Tensor

    def __init__(self, visual: nn.Module):
        super().__init__()
        self.visual = visual
        self.inputs = vars(visual)["preprocess_cfg"]
        size = self.inputs["size"]
        self.image_size: int = size if isinstance(size, int) else size[0]
        self.register_buffer("mean", 255 * torch.tensor(self.inputs["mean"]).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(self.inputs["std"]).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.visual(images.permute(0, 3, 1, 2).float().sub_(self.mean).div_(self.std))
