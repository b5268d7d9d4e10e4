import hashlib
import os
from unittest.mock import Mock

import numpy as np
from support.generated import write_table

from everylabel.features import images
from everylabel.features.cache import CachedNetwork, EmbeddingStore, inspect_once


def test_a_flipped_bit_anywhere_never_changes_what_is_read(tmp_path):
    digests = [hashlib.sha256(bytes([number])).digest() for number in range(3)]
    embeddings = dict(zip(digests, np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32), strict=True))
    EmbeddingStore(tmp_path, digests).fill(embeddings.items())
    (file,) = tmp_path.iterdir()
    content, known = file.read_bytes(), set()
    for position in range(len(content)):
        file.write_bytes(content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :])
        store = EmbeddingStore(tmp_path, digests)
        sound = [digest for digest in digests if digest in store]
        assert all((store.read([digest])[0] == embeddings[digest]).all() for digest in sound)
        known.add(len(sound))
    assert {0, 2} <= known  # damage to the header costs the file, and to a number its row


def test_no_result_mixes_the_features_of_machines_that_compute_in_other_numbers(tmp_path):
    def features(numbers, rows):
        """On a machine whose every embedding is the number of its bits."""
        embedder = Mock(numbers=numbers)
        embedder.embed = lambda paths, *_, **__: enumerate(np.full((len(paths), 1), int(numbers[-2:]), np.float32))
        digests = [bytes([row]) * 32 for row in rows]
        network = CachedNetwork(tmp_path, ["float32", "bfloat16"], digests, lambda: embedder)
        return network.store_with(rows, digests, None).read(digests).ravel().tolist(), network.computed

    assert features("bfloat16", [1, 2]) == ([16, 16], 2)
    assert features("float32", [1, 2]) == ([16, 16], 0)
    assert features("float32", [1, 2, 3]) == ([32, 32, 32], 3)
    assert features("bfloat16", [2, 4]) == ([16, 16], 1)


def test_a_sound_file_is_checked_again_only_once_it_has_changed(tmp_path, monkeypatch):
    paths = sorted((write_table(tmp_path, count=3) / "images").iterdir())
    expected = [hashlib.sha256(path.read_bytes()).digest() for path in paths]
    assert inspect_once(paths, tmp_path / "cache") == (expected, ["", "", ""])
    before = paths[0].stat()
    paths[0].write_bytes(bytes(before.st_size))
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    paths[1].unlink()
    monkeypatch.setattr(images, "open_image", decode := Mock(wraps=images.open_image))
    digests, faults = inspect_once(paths, tmp_path / "cache")
    assert digests == [b"", b"", expected[2]]
    assert faults == ["is corrupt, or not an image of a known kind", "is missing", ""]
    assert decode.call_count == 1
