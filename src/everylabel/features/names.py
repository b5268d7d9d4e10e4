"""Scores photographs against the names of the classes, with a model that was trained on captioned images."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from scipy.special import log_softmax

from everylabel.common.errors import InputError
from everylabel.common.files import file_digest, fingerprint
from everylabel.common.log import log
from everylabel.features.cache import default_cache, number_format
from everylabel.features.crops import Boxes
from everylabel.features.hub import HUB, OPEN_CLIP_CONFIG, hub_folder
from everylabel.features.projection import Features, unit_rows
from everylabel.features.settings import NAMES_MODEL
from everylabel.features.store import ROWS_PER_FILE, EmbeddingStore
from everylabel.hierarchy import Hierarchy

VERSION = 2  # raise it when the same model comes to give other embeddings
_WEIGHTS = "open_clip_model.safetensors"
_TOKENIZER_FILES = ["*.json", "*.txt", "*.model"]


def name_scores(
    paths: Sequence[Path],
    digests: Sequence[bytes],
    tree: Hierarchy,
    model_name: str = NAMES_MODEL,
    cache: Path | None = None,
    threads: int | None = None,
    boxes: Boxes | None = None,
) -> NDArray[np.float32]:
    """Log probabilities, with a row per photograph and a column per entry of `tree.leaves`.

    `digests` are from `inspect_images`. `model_name` is `hf-hub:owner/model` or a folder, in open_clip's layout.
    Photographs and captions are both cached by their contents, so a changed list costs only its new names.
    """
    cache = cache or default_cache()
    model = find_name_model(model_name, cache)
    sharpness = _logit_scale(model)
    folder = (
        cache / "names" / fingerprint(VERSION, file_digest(model / _WEIGHTS), file_digest(model / OPEN_CLIP_CONFIG))
    )
    leaves = _leaf_embeddings(model, leaf_captions(tree), folder / "captions")
    photographs = folder / "photographs" / number_format(is_reduced=False, is_fast=True)
    store = _stored_photographs(model, paths, digests, photographs, threads, boxes)
    scores = np.empty((len(paths), len(leaves)), np.float32)
    for start in range(0, len(paths), ROWS_PER_FILE):
        cosines = unit_rows(store.read(digests[start : start + ROWS_PER_FILE])) @ leaves.T
        scores[start : start + ROWS_PER_FILE] = log_softmax(sharpness * cosines, axis=1)
    return scores


def leaf_captions(tree: Hierarchy) -> list[list[str]]:
    """For each leaf, the captions that a photograph of it might have.

    There is one for each of its names. Where the list names ranks, one more spells out the lineage, which is how
    BioCLIP's training images were captioned.
    """
    other_names = defaultdict(list)
    for name, node in tree.other_names:
        other_names[node].append(name)
    captions = []
    for leaf in tree.leaf_nodes:
        names = [tree.names[leaf], *other_names[tree.nodes[leaf]]]
        own = [f"a photo of a {name}." for name in names]
        if lineage := _lineage(tree, leaf):
            own.append(f"a photo of {lineage}.")
        captions.append(list(dict.fromkeys(caption.replace("_", " ") for caption in own)))
    return captions


def _lineage(tree: Hierarchy, leaf: int) -> str:
    """As in "Aves Anatidae Anas crecca". Empty unless something above the leaf has a rank."""
    ancestors = tree.ancestors.indices[tree.ancestors.indptr[leaf] : tree.ancestors.indptr[leaf + 1]]
    taxa = [tree.names[node] for node in ancestors if tree.ranks[node] and node != leaf]
    if not taxa:
        return ""
    name = tree.names[leaf]
    above = [taxon for taxon in taxa if not name.startswith(f"{taxon} ")]  # a binomial holds its genus already
    return " ".join([*above, name])


def find_name_model(name: str, cache: Path) -> Path:
    """The folder that holds the model. It is downloaded from Hugging Face unless a cache has it."""
    if name.startswith(HUB):
        repository = name.removeprefix(HUB)
        remedy = f"The model for names must be in open_clip's layout, with safetensors weights, as {NAMES_MODEL} is."
        return hub_folder(repository, [OPEN_CLIP_CONFIG, _WEIGHTS], _TOKENIZER_FILES, cache / "weights", remedy)
    if not Path(name).is_dir():
        raise InputError(
            f'The model for names, "{name}", is not a folder. For a model on Hugging Face, write {HUB}owner/model.'
        )
    for file in (OPEN_CLIP_CONFIG, _WEIGHTS):
        if not Path(name, file).is_file():
            raise InputError(f"{name} has no {file}, which a model for names needs. Pickles are never loaded.")
    return Path(name)


def _logit_scale(model: Path) -> float:
    """The factor that the model has learned for turning cosines into logits."""
    try:
        with safe_open(model / _WEIGHTS, "pt") as weights:  # NumPy could not read bfloat16
            return weights.get_tensor("logit_scale").float().exp().item()
    except SafetensorError:
        raise InputError(f"{model / _WEIGHTS} does not hold an open_clip model. Download it again.") from None


def _leaf_embeddings(model: Path, captions: list[list[str]], folder: Path) -> Features:
    """For each leaf, the mean direction of its captions."""
    texts = [caption for own in captions for caption in own]
    digests = [hashlib.sha256(text.encode()).digest() for text in texts]
    store = EmbeddingStore(folder, digests)
    if new := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in store}:
        from everylabel.features.name_model import embed_texts

        store.fill(zip(new, embed_texts(model, list(new.values())), strict=True))
    first_rows = np.cumsum([0, *map(len, captions[:-1])])
    return unit_rows(np.add.reduceat(unit_rows(store.read(digests)), first_rows))


def _stored_photographs(
    model: Path, paths: Sequence[Path], digests: Sequence[bytes], folder: Path, threads: int | None, boxes: Boxes | None
) -> EmbeddingStore:
    store = EmbeddingStore(folder, digests)
    new = {digest: path for digest, path in zip(digests, paths, strict=True) if digest not in store}
    log.info(f"Comparing {len(paths):,} images with the class names. Of those, {len(new):,} are new.")
    if new:
        from everylabel.features.name_model import embed_photographs

        new_digests = list(new)
        embeddings = embed_photographs(model, list(new.values()), threads, boxes)
        store.fill((new_digests[row], embedding) for row, embedding in embeddings)
    return store
