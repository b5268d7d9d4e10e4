"""The first release's way to a study's features, which the scripts in its projects call."""

from pathlib import Path

from everylabel.common.files import file_digest, fingerprint, save_array
from everylabel.datasets.prepared import ImageSet
from everylabel.features import cache as per_image
from everylabel.features.cache import VERSION
from everylabel.training.settings import Training


def cached_features(images: ImageSet, training: Training, weights: Path, cache: Path, threads: int) -> Path:
    """One file for the whole set, under the name that it had."""
    key = [training.backbone, training.image_size, training.crop, training.for_features().precision]
    path = cache / "features" / f"{fingerprint(VERSION, images.digest, file_digest(weights), key)}.npy"
    if not path.exists():
        save_array(path, per_image.cached_features(images.paths(), training.for_features(), weights, cache, threads))
    return path
