"""A folder of embeddings, each under the SHA-256 digest of the image or text that it was made from."""

import hashlib
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from everylabel.common.files import atomic
from everylabel.common.messages import log
from everylabel.features.projection import Features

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
