"""From a user's photographs and options to features, for `fit` and `votes` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from everylabel.common.errors import InputError
from everylabel.features.cache import default_cache, store_features
from everylabel.features.crops import Boxes
from everylabel.features.projection import Features
from everylabel.features.settings import PHOTOGRAPH_BACKBONE, PHOTOGRAPH_RECIPE, PLAIN, BackboneSettings, Recipe


@dataclass(frozen=True)
class Extractor:
    """What makes features of photographs."""

    training: BackboneSettings
    weights: Path
    recipe: Recipe = PLAIN


@dataclass(frozen=True)
class ImageOptions:
    """What a user says about the backbone. Saying anything but `cache` makes images count instead of features.npy."""

    backbone: str | None = None
    weights: Path | None = None
    image_size: int | None = None
    cache: Path | None = None

    def __post_init__(self) -> None:
        if self.weights and not (self.weights.is_file() and self.weights.suffix == ".safetensors"):
            raise InputError(f"--weights: {self.weights} is not a .safetensors file. Pickled weights are never loaded.")

    @property
    def asks_for_images(self) -> bool:
        return bool(self.backbone or self.weights or self.image_size)


def photograph_features(
    paths: Sequence[Path], digests: Sequence[bytes], options: ImageOptions, boxes: Boxes | None = None
) -> tuple[Features, Extractor]:
    """`digests` are from `inspect_images`, through `crop_digests` if there are `boxes`. Downloads missing weights."""
    from everylabel.features.weights import download_weights

    usual, cache = BackboneSettings(), options.cache or default_cache()
    # Weights that are given alone are for the studies' default, as they always were.
    backbone = options.backbone or (usual.backbone if options.weights else PHOTOGRAPH_BACKBONE)
    settings = BackboneSettings(backbone=backbone, image_size=options.image_size or usual.image_size)
    weights = options.weights or download_weights(settings.backbone, cache / "weights")
    recipe = PHOTOGRAPH_RECIPE if backbone == PHOTOGRAPH_BACKBONE else PLAIN  # it was measured with no other
    features = store_features(paths, digests, settings, weights, cache, recipe=recipe, boxes=boxes).read(digests)
    return features, Extractor(settings, weights, recipe)
