"""From photographs to a backbone's features, by way of the cache."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from everylabel.common.files import file_digest, fingerprint
from everylabel.common.messages import log, progress
from everylabel.features.cache import CachedNetwork, EmbeddingStore, default_cache
from everylabel.features.crops import Boxes
from everylabel.features.projection import Features
from everylabel.features.settings import (
    HALVES,
    INTEGERS,
    PHOTOGRAPH_BACKBONE,
    PHOTOGRAPH_RECIPE,
    PLAIN,
    SINGLE,
    BackboneSettings,
    ImageOptions,
    Recipe,
)
from everylabel.features.weights import download_weights

if TYPE_CHECKING:
    from everylabel.features.extraction import Embedder

VERSION = 2  # raise it when the same settings come to give other features, as after a change to decoding


@dataclass(frozen=True)
class Extractor:
    """What makes features of photographs."""

    training: BackboneSettings
    weights: Path
    recipe: Recipe = PLAIN

    @property
    def number_formats(self) -> list[str]:
        """Those in which features will do."""
        if self.recipe.in_integers:
            return [INTEGERS]
        if self.training.precision == "reduced":
            return [*HALVES]
        return [SINGLE, *HALVES] if self.recipe.is_fast else [SINGLE]

    def features(self, paths: Sequence[Path], cache: Path, threads: int | None = None) -> Features:
        """A row for each of some images that have been checked already."""
        digests = [bytes.fromhex(file_digest(path)) for path in progress(paths, "Looking images up")]
        return self.store(paths, digests, cache, threads=threads).read(digests)

    def store(
        self,
        paths: Sequence[Path],
        digests: Sequence[bytes],
        cache: Path,
        *,
        boxes: Boxes | None = None,
        threads: int | None = None,
        skip_unreadable: bool = False,
        may_use_integers: bool = False,
    ) -> EmbeddingStore:
        """Extracts what the cache lacks. With `skip_unreadable`, an image that cannot be read stays out of the store.

        `digests` are from `inspect_images`, through `crop_digests` if there are `boxes`.
        """
        settings, formats = self.training, [INTEGERS] * may_use_integers + self.number_formats

        def load() -> "Embedder":
            from everylabel.features.backbones import Backbone
            from everylabel.features.extraction import Embedder

            backbone = Backbone(settings.backbone, self.weights, settings.crop, self.recipe)
            return Embedder(backbone, settings, self.recipe, formats, threads)

        recipe = asdict(self.recipe)
        del recipe["in_integers"]  # each number format is a folder within this one
        choices = [settings.backbone, settings.image_size, settings.crop, recipe]
        folder = cache / "photographs" / fingerprint(VERSION, file_digest(self.weights), choices)
        network = CachedNetwork(folder, formats, digests, load)
        store = network.store_with(paths, digests, boxes, skip_unreadable=skip_unreadable)
        log.info(
            f"Features of {settings.backbone}, in {store.folder.name}: {len(set(digests)) - network.computed:,} images "
            f"were in {cache}, and {network.computed:,} are new."
        )
        return store


def photograph_features(
    paths: Sequence[Path], digests: Sequence[bytes], options: ImageOptions, boxes: Boxes | None = None
) -> tuple[Features, Extractor]:
    """A row per photograph for `fit` and `votes`, and what makes further ones alike. Downloads missing weights."""
    usual, cache = BackboneSettings(), options.cache or default_cache()
    # Weights that are given alone are for the studies' default, as they always were.
    backbone = options.backbone or (usual.backbone if options.weights else PHOTOGRAPH_BACKBONE)
    settings = BackboneSettings(backbone=backbone, image_size=options.image_size or usual.image_size)
    weights = options.weights or download_weights(settings.backbone, cache / "weights")
    recipe = PHOTOGRAPH_RECIPE if backbone == PHOTOGRAPH_BACKBONE else PLAIN  # it was measured with no other
    store = Extractor(settings, weights, recipe).store(
        paths, digests, cache, boxes=boxes, may_use_integers=recipe.is_fast
    )
    return store.read(digests), Extractor(settings, weights, replace(recipe, in_integers=store.folder.name == INTEGERS))
