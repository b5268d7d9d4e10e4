"""timm networks without their classifiers, and their weights."""

from pathlib import Path
from typing import Any, cast

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from everylabel.common.errors import InputError, and_more, suggest
from everylabel.common.files import atomic


class Backbone(nn.Module):
    """From a batch of uint8 images, as (batch, height, width, 3), to pooled features."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, weights: Path | None, crop_size: int):
        super().__init__()
        config = _config(name)
        size: dict[str, Any] = {"img_size": crop_size} if config.fixed_input_size else {}
        self.network: Any = timm.create_model(name, num_classes=0, **size)
        self.width = cast(int, self.network.head_hidden_size)
        self.register_buffer("mean", 255 * torch.tensor(config.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(config.std).view(3, 1, 1), persistent=False)
        if weights:
            self._load(name, weights)

    def _load(self, name: str, path: Path) -> None:
        try:
            stored = {key.removeprefix("module."): value for key, value in load_file(path).items()}
        except SafetensorError:
            raise InputError(f"{path} is not a safetensors file.") from None
        if isinstance(self.network, VisionTransformer):  # brings the position embedding to this image size
            stored = checkpoint_filter_fn(stored, self.network)
        own = self.network.state_dict()
        needed = [key for key in own if not key.endswith("num_batches_tracked")]
        if lacking := [key for key in needed if key not in stored or stored[key].shape != own[key].shape]:
            raise InputError(
                f'{path} does not hold weights of {name}: "{lacking[0]}" is missing or has another shape.'
                + and_more(len(lacking), "such tensor")
            )
        self.network.load_state_dict({key: stored[key] for key in own if key in stored}, strict=False)

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            save_file({key: value.contiguous() for key, value in self.network.state_dict().items()}, partial)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images.permute(0, 3, 1, 2).float().sub_(self.mean).div_(self.std))  # channels-last


def download_weights(name: str, cache: Path | None = None) -> Path:
    """The backbone's pretrained weights, from Hugging Face unless a cache has them."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = _config(name).hf_hub_id
    if not repository:
        raise InputError(f"timm has no pretrained weights for {name}. Choose another backbone, or give `weights`.")
    for folder in (cache, None):
        if isinstance(cached := try_to_load_from_cache(repository, "model.safetensors", cache_dir=folder), str):
            return Path(cached)
    try:
        return Path(hf_hub_download(repository, "model.safetensors", cache_dir=cache))
    except Exception as error:  # the hub's errors share no base class
        raise InputError(
            f"The weights of {name} could not be downloaded from Hugging Face ({type(error).__name__}). "
            "Run this once with a network, or give a .safetensors file as the weights."
        ) from None


def _config(name: str) -> Any:
    known = timm.list_pretrained()
    if not timm.is_model(name) or ("." in name and name not in known):
        raise InputError(f'timm has no backbone "{name}".{suggest(name, known)}')
    return timm.get_pretrained_cfg(name)
