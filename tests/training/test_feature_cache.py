import hashlib

import numpy as np
import pytest
from support.generated import TINY_BACKBONE, write_table, write_weights

from everylabel.features import devices
from everylabel.features.cache import store_features
from everylabel.features.settings import BackboneSettings, Recipe
from everylabel.features.store import EmbeddingStore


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


@pytest.mark.xdist_group("timm")
def test_machines_that_compute_in_other_numbers_share_no_features(tmp_path, monkeypatch):
    paths = sorted((write_table(tmp_path, count=2) / "images").iterdir())
    digests, extracted = [hashlib.sha256(path.read_bytes()).digest() for path in paths], []
    write_weights(weights := tmp_path / "w.safetensors")

    def embed_images(network, paths, *_, **__):
        extracted.append(len(paths))
        return enumerate(np.zeros((len(paths), 4), np.float32))

    monkeypatch.setattr("everylabel.features.extraction.embed_images", embed_images)
    settings = BackboneSettings(backbone=TINY_BACKBONE, image_size=32)
    for has_bfloat16, has_int8 in [(False, False), (False, True), (True, True)] * 2:
        monkeypatch.setattr(devices, "has_reduced_precision", lambda _, answer=has_bfloat16: answer)
        monkeypatch.setattr(devices, "has_fast_integers", lambda answer=has_int8: answer)
        store_features(paths, digests, settings, weights, tmp_path / "cache", recipe=Recipe(is_fast=True))
    assert extracted == [len(paths)] * 3
