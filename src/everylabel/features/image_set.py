"""A list of images, as files or as rows of given features, and such a list with its labels."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import earlier_repeats
from everylabel.common.files import read_versioned, write_versioned
from everylabel.common.messages import InputError

FORMAT_VERSION = 1
FEATURES_FILE = "features.npy"
NO_FOLDER = Path(os.devnull)  # the root of images that have no files, or only whole paths
MAX_DECODED_IN_CHECK = 100_000  # images. Those of a larger set are only found and measured.
_CHUNK = 8192  # rows


@dataclass(frozen=True)
class ImageSet:
    """Images without their labels: files under `root`, or rows of the features.npy that lies there."""

    root: Path
    names: list[str]
    feature_rows: list[int] | None = None
    places: list[str] | None = None  # where the user listed each, for messages
    digest: str = ""  # of the contents, once checked
    matrix: NDArray[Any] | None = field(default=None, compare=False)  # a caller's features, in place of the file

    def __len__(self) -> int:
        return len(self.names)

    def paths(self) -> list[Path]:
        return [self.root / name for name in self.names]

    def select(self, rows: Sequence[int] | NDArray[Any]) -> ImageSet:
        def pick(values: list[Any] | None) -> Any:
            return None if values is None else [values[row] for row in rows]

        return ImageSet(self.root, pick(self.names), pick(self.feature_rows), pick(self.places), matrix=self.matrix)

    @property
    def feature_source(self) -> Path | NDArray[Any]:
        """The file or array whose rows `feature_rows` names."""
        return self.root / FEATURES_FILE if self.matrix is None else self.matrix

    def given_features(self) -> NDArray[Any]:
        """The features of these images. The file is only mapped into memory if all its rows are wanted in order."""
        matrix = load_features(self.feature_source)
        return matrix if self.feature_rows == list(range(len(matrix))) else matrix[self.feature_rows]

    def checked(self, *, needs_files: bool = False) -> ImageSet:
        """The set with its digest, once all has proved readable. Features stand in for the files where they can."""
        if self.feature_rows is not None and not needs_files:
            features = np.ascontiguousarray(self.given_features())
            return replace(self, digest=hashlib.sha256(features.data).hexdigest())
        from everylabel.features.images import describe_faults, inspect_images

        digests, faults = inspect_images(self.paths(), "decode" if len(self) <= MAX_DECODED_IN_CHECK else "measure")
        if broken := describe_faults(faults, self.names, self.places):
            raise InputError(f"{broken} Replace it, or remove it from the list.")
        return replace(self, feature_rows=None, digest=hashlib.sha256(b"".join(digests)).hexdigest())

    def write(self, path: Path) -> None:
        stored = {name: getattr(self, name) for name in ("names", "feature_rows", "places", "digest")}
        write_versioned(path, FORMAT_VERSION, {"root": str(self.root), **stored})

    @classmethod
    def read(cls, path: Path) -> ImageSet:
        stored = read_versioned(path, FORMAT_VERSION)
        return cls(Path(stored["root"]), stored["names"], stored["feature_rows"], stored["places"], stored["digest"])


@dataclass(frozen=True)
class Samples:
    images: ImageSet
    labels: NDArray[np.int64]  # node indices
    bursts: NDArray[np.int64] | None = None  # a number that the frames of one burst share

    def select(self, rows: NDArray[Any]) -> Samples:
        return Samples(self.images.select(rows), self.labels[rows], None if self.bursts is None else self.bursts[rows])

    def first_of_each_class(self, count: int | None) -> Samples:
        return self if count is None else self.select(np.flatnonzero(earlier_repeats(self.labels) < count))


def load_features(path: Path | NDArray[Any]) -> NDArray[Any]:
    """Maps a file into memory. An array is given back."""
    if not isinstance(path, Path):
        return path
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError):
        raise InputError(f"{path.name} is not an array of numbers as `numpy.save` writes it.") from None


def feature_chunks(path: Path | NDArray[Any]) -> Iterator[NDArray[np.float32]]:
    """The file's rows, checked. Each chunk maps the file anew, so that what has been read does not stay in memory."""
    matrix, name = load_features(path), path.name if isinstance(path, Path) else "`features`"
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or 0 in matrix.shape:
        raise InputError(f"{name} must be numbers with a row per image, not {matrix.dtype} of {matrix.shape}.")
    for start in range(0, len(matrix), _CHUNK):
        with np.errstate(over="ignore"):
            chunk = np.array(load_features(path)[start : start + _CHUNK], dtype=np.float32)
        if len(broken := np.flatnonzero(~np.isfinite(chunk).all(axis=1))):
            fault = "holds NaN or infinity, or a number beyond single precision"
            raise InputError(f"{name}: row {start + broken[0]} (from 0) {fault}. Mend or remove it.")
        yield chunk


def check_features(features: ArrayLike) -> NDArray[Any]:
    """`features` as a matrix of finite numbers, without copying it."""
    matrix = np.asarray(features)
    for _ in feature_chunks(matrix):
        pass
    return matrix
