"""Keeps each photograph's features, so that only new ones ever cost time. Commands and studies share it."""

import atexit
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import mkdtemp

from everylabel.common.files import file_digest, fingerprint
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.features.crops import Boxes
from everylabel.features.projection import Features
from everylabel.features.settings import PLAIN, BackboneSettings, Recipe
from everylabel.features.store import EmbeddingStore

VERSION = 2  # raise it when the same settings come to give other features, as after a change to decoding


def default_cache() -> Path:
    """The user's cache folder, such as ~/.cache/everylabel."""
    from pooch import os_cache

    return Path(os_cache("everylabel"))


def writable_cache(cache: Path | None) -> Path:
    """The given cache, or the user's. Where that cannot be written, a folder that lasts as long as the process."""
    if cache:
        return cache
    with suppress(OSError):
        default_cache().mkdir(parents=True, exist_ok=True)
        if os.access(default_cache(), os.W_OK):
            return default_cache()
    log.warning(
        "%s cannot be written, so features will not be kept. Name another folder with --cache.", default_cache()
    )
    scratch = mkdtemp(prefix="everylabel-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)


def number_format(*, is_reduced: bool, is_fast: bool) -> str:
    """What a network computes in here. Machines that share a cache may differ in that, and so in their features."""
    if not (is_reduced or is_fast):
        return "float32"  # known without importing torch
    from everylabel.features.devices import best_device, number_format_on

    return number_format_on(best_device(allow_mps=True), is_reduced=is_reduced, is_fast=is_fast)


def cached_features(
    paths: Sequence[Path], settings: BackboneSettings, weights: Path, cache: Path, threads: int
) -> Features:
    """For images that have been checked already."""
    digests = [bytes.fromhex(file_digest(path)) for path in progress(paths, "Looking images up")]
    return remembered_features(paths, digests, settings, weights, cache, threads)


def remembered_features(
    paths: Sequence[Path],
    digests: Sequence[bytes],
    training: BackboneSettings,
    weights: Path,
    cache: Path,
    threads: int | None = None,
    recipe: Recipe = PLAIN,
) -> Features:
    """A row per image. The cache knows an image by its contents, so it may be renamed, moved or listed in any order."""
    return store_features(paths, digests, training, weights, cache, threads=threads, recipe=recipe).read(digests)


def store_features(
    paths: Sequence[Path],
    digests: Sequence[bytes],
    settings: BackboneSettings,
    weights: Path,
    cache: Path,
    *,
    threads: int | None = None,
    recipe: Recipe = PLAIN,
    skip_unreadable: bool = False,
    boxes: Boxes | None = None,
) -> EmbeddingStore:
    """Extracts what the cache lacks. With `skip_unreadable`, an image that cannot be read stays out of the store.

    With `boxes`, the `digests` are those of `crop_digests`.
    """
    choices = [settings.backbone, settings.image_size, settings.crop, asdict(recipe)]
    folder = cache / "photographs" / fingerprint(VERSION, file_digest(weights), choices)
    store = EmbeddingStore(
        folder / number_format(is_reduced=settings.precision == "reduced", is_fast=recipe.is_fast), digests
    )
    path_of = dict(zip(digests, paths, strict=True))
    new = [digest for digest in path_of if digest not in store]
    known_count = len(path_of) - len(new)
    log.info(f"Features of {settings.backbone}: {known_count:,} images are in {cache}, and {len(new):,} are new.")
    if new:
        from everylabel.features.backbones import Backbone
        from everylabel.features.extraction import embed_images

        backbone = Backbone(settings.backbone, weights, settings.crop, recipe)
        new_paths = [path_of[digest] for digest in new]
        embedded = embed_images(
            backbone, new_paths, settings, recipe, threads=threads, skip_unreadable=skip_unreadable, boxes=boxes
        )
        store.fill((new[row], embedding) for row, embedding in embedded)
    return store
