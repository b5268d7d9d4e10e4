"""Keeps each photograph's features, so that only new ones ever cost time. Commands and studies share it."""

import hashlib
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from everylabel.common.files import atomic, file_digest, fingerprint
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.features.projection import Features
from everylabel.features.settings import BackboneSettings

VERSION = 1  # raise it when the same settings come to give other features
BATCH = 4096  # images per file of the cache, which is the most that an interruption costs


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
) -> Features:
    """A row per image. The cache knows an image by its contents, so it may be renamed, moved or listed in any order."""
    settings = [training.backbone, training.image_size, training.crop, training.precision]
    folder = cache / "photographs" / fingerprint(VERSION, file_digest(weights), settings)
    folder.mkdir(parents=True, exist_ok=True)
    path_of = dict(zip(digests, paths, strict=True))
    known: dict[bytes, Features] = {}
    for file in sorted(folder.glob("[0-9a-f]*.safetensors")):
        known |= _stored_rows(file, path_of)
    new = [digest for digest in path_of if digest not in known]
    log.info(f"Features of {training.backbone}: {len(known):,} images are in {cache}, and {len(new):,} are new.")
    for start in range(0, len(new), BATCH):
        from everylabel.features.extraction import extract_features

        batch = new[start : start + BATCH]
        if len(new) > BATCH:
            log.info(f"Images {start + 1:,} to {start + len(batch):,}:")
        features = extract_features([path_of[digest] for digest in batch], training, weights, threads=threads)
        keys = np.frombuffer(b"".join(batch), np.uint8).reshape(len(batch), -1)
        with atomic(folder / f"{hashlib.sha256(keys.data).hexdigest()[:20]}.safetensors") as partial:
            partial.write_bytes(save({"digests": keys, "features": features}))
        known.update(zip(batch, features, strict=True))
    return np.stack([known[digest] for digest in digests])


def _stored_rows(file: Path, wanted: dict[bytes, Path]) -> dict[bytes, Features]:
    try:
        with safe_open(file, "numpy") as stored:
            digests = [row.tobytes() for row in stored.get_tensor("digests")]
            hits = [digest in wanted for digest in digests]
            rows = stored.get_tensor("features")[hits] if any(hits) else []
    except SafetensorError:  # a damaged file only costs its images another extraction
        return {}
    return dict(zip(compress(digests, hits), rows, strict=True))
