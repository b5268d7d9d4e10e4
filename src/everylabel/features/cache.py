"""Keeps each photograph's features, so that only new ones ever cost time. Commands and studies share it.

An embedding lies in a folder under the SHA-256 digest of the image or text that it was made from.
"""

import atexit
import hashlib
import os
import shutil
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from everylabel.common.files import atomic
from everylabel.common.messages import log, progress
from everylabel.features.crops import Boxes
from everylabel.features.images import inspect_images
from everylabel.features.projection import Features

if TYPE_CHECKING:
    from everylabel.features.extraction import Embedder

ROWS_PER_FILE = 1024
SECONDS_PER_FILE = 20  # the most work that is lost when a process is killed


class EmbeddingStore:
    """Only the digests are held in memory. Files are never changed, so several processes can share the folder."""

    def __init__(self, folder: Path, wanted: Iterable[bytes]):
        """Of what the folder holds already, the store knows only the `wanted` digests."""
        self.folder = folder
        self._places: dict[bytes, tuple[Path, int]] = {}
        wanted = set(wanted)
        for file in sorted(folder.glob("[0-9a-f]*.safetensors")):
            self._places |= {digest: (file, row) for digest, row in _sound_rows(file, wanted).items()}

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._places

    def read(self, digests: Sequence[bytes]) -> Features:
        """A row for each of at least one digest."""
        positions_by_file = defaultdict(list)
        for position, digest in enumerate(digests):
            file, row = self._places[digest]
            positions_by_file[file].append((position, row))
        embeddings = None
        for file, positions in positions_by_file.items():
            with safe_open(file, "numpy") as stored:
                matrix = stored.get_slice("features")
                if embeddings is None:
                    embeddings = np.empty((len(digests), matrix.get_shape()[1]), np.float32)
                for position, row in positions:
                    embeddings[position] = matrix[row : row + 1][0]
        assert embeddings is not None
        return embeddings

    def fill(self, embeddings: Iterable[tuple[bytes, NDArray[Any]]]) -> None:
        """Stores embeddings as they come, and keeps those that came before an error or an interruption."""
        self.folder.mkdir(parents=True, exist_ok=True)
        waiting: dict[bytes, Features] = {}
        last_write = time.monotonic()
        try:
            for digest, embedding in embeddings:
                waiting[digest] = embedding
                if len(waiting) >= ROWS_PER_FILE or time.monotonic() - last_write >= SECONDS_PER_FILE:
                    self._write(waiting)
                    waiting, last_write = {}, time.monotonic()
        finally:
            if waiting:
                self._write(waiting)

    def _write(self, embeddings: dict[bytes, Features]) -> None:
        digests = np.frombuffer(b"".join(embeddings), np.uint8).reshape(len(embeddings), -1)
        file = self.folder / f"{hashlib.sha256(digests.data).hexdigest()[:20]}.safetensors"
        features = np.stack(list(embeddings.values()))
        checksums = np.array(list(map(_checksum, embeddings, features)), np.uint32)
        with atomic(file) as partial:
            partial.write_bytes(save({"digests": digests, "features": features, "checksums": checksums}))
        self._places |= {digest: (file, row) for row, digest in enumerate(embeddings)}


def _sound_rows(file: Path, wanted: set[bytes]) -> dict[bytes, int]:
    """The row of each wanted embedding in a file. Damage only costs its images another extraction."""
    try:
        with safe_open(file, "numpy") as stored:
            digests = (digest.tobytes() for digest in stored.get_tensor("digests"))
            rows = {digest: row for row, digest in enumerate(digests) if digest in wanted}
            if not rows:
                return {}
            features, checksums = stored.get_tensor("features"), stored.get_tensor("checksums")
            sound = {digest: row for digest, row in rows.items() if _checksum(digest, features[row]) == checksums[row]}
    except (SafetensorError, IndexError):
        return {}
    if len(sound) < len(rows):
        log.warning("warning: %s is damaged, so %d of its rows are not used.", file, len(rows) - len(sound))
    return sound


def _checksum(digest: bytes, embedding: Features) -> int:
    return zlib.crc32(embedding.tobytes(), zlib.crc32(digest))


def default_cache() -> Path:
    """The user's cache folder, such as ~/.cache/everylabel."""
    from pooch import os_cache

    return Path(os_cache("everylabel"))


def writable_cache(given: Path | None) -> Path:
    """The given cache, or the user's. Where that cannot be written, a folder that lasts as long as the process."""
    if given:
        return given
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


def inspect_once(paths: Sequence[Path], given_cache: Path | None) -> tuple[list[bytes], list[str]]:
    """As `inspect_images`, but a file that was sound is not read again until its size, times or place change."""
    stamps = list(map(_stamp, paths))
    store = EmbeddingStore((given_cache or default_cache()) / "checked", stamps)  # of digests, as rows of bytes
    digests, faults = [b""] * len(paths), [""] * len(paths)
    if known := [row for row, stamp in enumerate(stamps) if stamp in store]:
        for row, digest in zip(known, store.read([stamps[row] for row in known]).astype(np.uint8), strict=True):
            digests[row] = digest.tobytes()
    new = [row for row, digest in enumerate(digests) if not digest]
    for row, digest, fault in zip(new, *inspect_images([paths[row] for row in new]), strict=True):
        digests[row], faults[row] = digest, fault
    with suppress(OSError):  # `fit --check` needs no cache
        store.fill((stamps[row], np.frombuffer(digests[row], np.uint8)) for row in new if digests[row] and stamps[row])
    return digests, faults


def _stamp(path: Path) -> bytes:
    """What git goes by to tell that a file is unchanged. Empty for a file that cannot be found."""
    with suppress(OSError, ValueError):
        status = path.stat()
        facts = path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return hashlib.sha256(repr(facts).encode()).digest()
    return b""


class CachedNetwork:
    """A network's embeddings of photographs, each known by its digest. The network is loaded only for a new one.

    Embeddings in different number formats differ a little. Each format has a store of its own, and no result mixes two.
    """

    def __init__(self, folder: Path, formats: Sequence[str], digests: Sequence[bytes], load: Callable[[], "Embedder"]):
        """`formats` are those that will do, and `digests` are of all photographs that may be asked for."""
        self._formats, self._embedder = formats, cache(load)
        self._store = cache(lambda numbers: EmbeddingStore(folder / numbers, digests))
        self.computed = 0  # embeddings

    def store_with(
        self, paths: Sequence[Path], digests: Sequence[bytes], boxes: Boxes | None, *, skip_unreadable: bool = False
    ) -> EmbeddingStore:
        """A store that holds all these photographs, or with `skip_unreadable` all that can be read."""
        for store in map(self._store, self._formats):
            if all(digest in store for digest in digests):
                return store
        store = self._store(self._embedder().numbers)
        path_of = {digest: path for digest, path in zip(digests, paths, strict=True) if digest not in store}
        new = list(path_of)
        embedded = self._embedder().embed(list(path_of.values()), boxes, skip_unreadable=skip_unreadable)
        embedded = progress(embedded, "Running the network", total=len(new), unit=" images", leave=False)
        store.fill((new[row], embedding) for row, embedding in embedded)
        self.computed += len(new)
        return store
