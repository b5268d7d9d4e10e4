"""An open_clip model, which embeds images and texts in one space. Only safetensors weights are loaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import open_clip
import torch
from torch import nn

from everylabel.common.messages import InputError, progress
from everylabel.features.backbones import Normalisation
from everylabel.features.devices import best_device
from everylabel.features.extraction import Embedder
from everylabel.features.projection import Features
from everylabel.features.settings import BackboneSettings, Framing, Recipe

_FRAMINGS: dict[str, Framing] = {"squash": "squash", "shortest": "crop", "longest": "pad"}  # by open_clip's words
_TEXTS_PER_BATCH = 16


class NameModel:
    def __init__(self, folder: Path):
        self.name = f"local-dir:{folder}"
        try:
            self.model: Any = open_clip.create_model(self.name, require_pretrained=True).eval()
        except Exception as error:  # open_clip, timm and safetensors share no base class
            raise InputError(
                f"open_clip {open_clip.__version__} cannot load the model in {folder} ({str(error).splitlines()[0]}). "
                "Download it again, or choose another model for the names."
            ) from None

    def embed_texts(self, texts: Sequence[str]) -> Iterator[Features]:
        """An embedding per text, as long as the factor that the model has learned for turning cosines into logits.

        They are always in float32, since an error in a name's embedding would bear on every photograph.
        """
        device = best_device(allow_mps=True)
        model, tokenize = self.model.to(device), open_clip.get_tokenizer(self.name)
        for start in progress(range(0, len(texts), _TEXTS_PER_BATCH), "Reading the class names", unit=" batches"):
            tokens = tokenize(list(texts[start : start + _TEXTS_PER_BATCH])).to(device)
            with torch.inference_mode():
                embeddings = model.logit_scale.exp() * model.encode_text(tokens, normalize=True)
            yield from embeddings.cpu().numpy()

    def embedder(self, formats: Sequence[str], threads: int | None) -> Embedder:
        """The image tower. It frames photographs as the model's makers framed theirs."""
        inputs = self.model.visual.preprocess_cfg
        size = inputs["size"] if isinstance(inputs["size"], int) else inputs["size"][0]
        interpolation = "bilinear" if inputs["interpolation"] == "bilinear" else "bicubic"
        recipe = Recipe(framing=_FRAMINGS[inputs["resize_mode"]], interpolation=interpolation)
        tower = nn.Sequential(Normalisation(inputs), self.model.visual)
        return Embedder(tower, BackboneSettings(image_size=size), recipe, formats, threads)
