"""timm networks without their classifiers, at the image size that is asked for."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import vision_transformer
from torch import Tensor, nn

from everylabel.common.messages import InputError, and_more
from everylabel.features.hub import HUB
from everylabel.features.settings import PLAIN, Recipe
from everylabel.features.weights import read_config, read_weights, write_weights

_TIMM_ERRORS = (AssertionError, KeyError, RuntimeError, TypeError, ValueError, ZeroDivisionError)


class Normalisation(nn.Module):
    """From a batch of uint8 images, as (batch, height, width, 3), to what a network takes, with channels last."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: dict[str, Any]):
        super().__init__()
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(config[name]).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2).float().sub_(self.mean).div_(self.std)


class Backbone(nn.Module):
    """From a batch of uint8 images, as (batch, height, width, 3), to pooled features."""

    def __init__(self, name: str, weights: Path | None, crop_size: int, recipe: Recipe = PLAIN):
        super().__init__()
        self.recipe = recipe
        tensors, stored_config = read_weights(weights) if weights else ({}, None)
        self.name, self.config = name, read_config(name, stored_config)
        inputs = self.config["pretrained_cfg"]
        size = {"img_size": crop_size} if inputs["fixed_input_size"] else {}
        own_size = inputs["input_size"][-1]
        remedy = f" It was made for an image size of {own_size}." * (crop_size != own_size)
        try:
            # Named here, so that a hub's arguments cannot make timm load a file.
            self.network: Any = timm.create_model(
                self.config["architecture"],
                pretrained=False,
                checkpoint_path=None,
                **self.config["model_args"] | size | {"num_classes": 0},
            )
            self.normalise = Normalisation(inputs)
            with torch.no_grad():
                self.width: int = self.eval()(torch.zeros(1, crop_size, crop_size, 3)).shape[1]
        except _TIMM_ERRORS as error:
            raise InputError(f"{name} cannot take RGB images of {crop_size} px ({error}).{remedy}") from None
        self.train()
        if weights:
            self._load(tensors, weights, remedy if size else "")

    def _load(self, stored: dict[str, Tensor], path: Path, remedy: str) -> None:
        if self._lacking(stored):  # a family's own filter brings position embeddings to this image size
            family = sys.modules[type(self.network).__module__]
            is_vit = isinstance(self.network, vision_transformer.VisionTransformer)
            with suppress(AttributeError, *_TIMM_ERRORS):
                stored = (vision_transformer if is_vit else family).checkpoint_filter_fn(stored, self.network)
        if lacking := self._lacking(stored):
            raise InputError(
                f'{path} does not hold weights of {self.name}: "{lacking[0]}" is missing or has another shape.'
                + and_more(len(lacking), "such tensor")
                + remedy
            )
        own = self.network.state_dict()
        self.network.load_state_dict({key: stored[key] for key in own if key in stored}, strict=False)

    def _lacking(self, stored: dict[str, Tensor]) -> list[str]:
        needed = ((key, own) for key, own in self.network.state_dict().items() if "num_batches_tracked" not in key)
        return [key for key, own in needed if key not in stored or stored[key].shape != own.shape]

    def save(self, path: Path) -> None:
        write_weights(path, self.network.state_dict(), self.config if self.name.startswith(HUB) else None)

    def forward(self, images: Tensor) -> Tensor:
        inputs = self.normalise(images)
        if not self.recipe.blocks:
            return self.network(inputs)
        indices = [block - 1 for block in self.recipe.blocks]
        outputs = self.network.forward_intermediates(
            inputs, indices=indices, return_prefix_tokens=True, output_fmt="NLC", intermediates_only=True
        )
        tokens = []
        for patches, prefix in outputs:
            tokens.append(self.network.norm(prefix[:, 0]))
            if self.recipe.with_mean_patch:
                tokens.append(self.network.norm(patches).mean(dim=1))
        return torch.cat(tokens, dim=1)
