"""Scores photographs against the names of the classes, with a model that was trained on captioned images."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_softmax

from everylabel.common.files import file_digest, fingerprint
from everylabel.common.messages import InputError, log, progress
from everylabel.features.cache import ROWS_PER_FILE, CachedNetwork, EmbeddingStore, default_cache
from everylabel.features.crops import Boxes
from everylabel.features.hub import HUB, hub_file
from everylabel.features.projection import Features, Projection, unit_rows
from everylabel.features.settings import HALVES, INTEGERS, NAMES_MODEL, SINGLE
from everylabel.hierarchy import Hierarchy

if TYPE_CHECKING:
    from everylabel.features.name_model import NameModel

VERSION = 2  # raise it when the same model comes to give other embeddings
_CONFIG, _WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
_TOKENIZER_FILES = ["*.json", "*.txt", "*.model"]
_NEIGHBOURS = 3  # that must agree. With five, more images were scored and no more were right.
_DIMENSIONS, _PROJECTION_ROWS = 128, 2000  # further images leave the projection, and so the choice, as it is
_FIRST_ROUND, _GROWTH = 32, 0.1  # images, and the share by which each further round adds to them


class NameScorer:
    """Photographs and captions are both cached by their contents, so a changed list costs only its new names."""

    def __init__(
        self,
        paths: Sequence[Path],
        digests: Sequence[bytes],
        tree: Hierarchy,
        model_name: str = NAMES_MODEL,
        cache: Path | None = None,
        *,
        threads: int | None = None,
        boxes: Boxes | None = None,
        may_use_integers: bool = False,
    ):
        """`digests` are from `inspect_images`. `model_name` is `hf-hub:owner/model`, or a folder like such a one."""
        cache = cache or default_cache()
        self.paths, self.digests, self.boxes = paths, digests, boxes
        files = find_name_model(model_name, cache)
        model = functools.cache(lambda: _load(files))
        folder = cache / "names" / fingerprint(VERSION, _weights_digest(files), file_digest(files / _CONFIG))
        self.leaves = _leaf_embeddings(model, leaf_captions(tree), folder / "names")
        is_measured = model_name == NAMES_MODEL  # in integers, as no other model is
        formats = [INTEGERS] * (may_use_integers and is_measured) + [SINGLE, *HALVES]
        self.network = CachedNetwork(
            folder / "photographs", formats, digests, lambda: model().embedder(formats, threads)
        )

    def scores(self, rows: Sequence[int]) -> Features:
        """Log probabilities, with a row for each of the photographs `rows` and a column per entry of `tree.leaves`."""
        digests = [self.digests[row] for row in rows]
        store = self.network.store_with([self.paths[row] for row in rows], digests, self.boxes)
        chunks = (store.read(digests[start : start + ROWS_PER_FILE]) for start in range(0, len(rows), ROWS_PER_FILE))
        return np.concatenate([log_softmax(unit_rows(chunk) @ self.leaves.T, axis=1) for chunk in chunks])


def _load(files: Path) -> "NameModel":
    from everylabel.features.name_model import NameModel

    log.info("Loading the model that compares photographs with the class names.")
    return NameModel(files)


def _leaf_embeddings(model: Callable[[], "NameModel"], captions: list[list[str]], folder: Path) -> Features:
    """For each leaf, the mean direction of its captions, at the length that they all have."""
    texts = [caption for own in captions for caption in own]
    digests = [hashlib.sha256(text.encode()).digest() for text in texts]
    store = EmbeddingStore(folder, digests)
    if new := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in store}:
        store.fill(zip(new, model().embed_texts(list(new.values())), strict=True))
    embeddings, first_rows = store.read(digests), np.cumsum([0, *map(len, captions[:-1])])
    return np.linalg.norm(embeddings[0]) * unit_rows(np.add.reduceat(embeddings, first_rows))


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
    """The leaf's lineage, as in "Aves Anatidae Anas crecca". It is empty unless something above has a rank."""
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
        hub_file(repository, _CONFIG, cache / "weights", remedy)
        return hub_file(repository, _WEIGHTS, cache / "weights", remedy, beside=_TOKENIZER_FILES).parent
    if not Path(name).is_dir():
        raise InputError(
            f'The model for names, "{name}", is not a folder. For a model on Hugging Face, write {HUB}owner/model.'
        )
    for file in (_CONFIG, _WEIGHTS):
        if not Path(name, file).is_file():
            raise InputError(f"{name} has no {file}, which a model for names needs. Pickles are never loaded.")
    return Path(name)


def _weights_digest(model: Path) -> str:
    """Hugging Face's cache names a large file by its SHA-256 digest, which spares each refit reading gigabytes."""
    file = (model / _WEIGHTS).resolve()
    return file.name if file.parent.name == "blobs" else file_digest(file)


def shared_scores(features: Features, score: Callable[[Sequence[int]], Features]) -> tuple[Features, int]:
    """Probabilities for every image, and how many were given to `score`. It is spared those that look like others.

    The images' `features` come in random order. `score` gives the log probabilities of some rows.
    Images are scored in rounds, until each of the others lies among scored ones that agree. It gets their mean.
    """
    count, points = len(features), unit_rows(Projection.fit(features[:_PROJECTION_ROWS], _DIMENSIONS)(features))
    best_class = np.full(count, -1)  # of the scored images
    nearest, likeness = np.empty((count, 0), np.intp), np.empty((count, 0), np.float32)
    unsettled = np.arange(count)
    with progress(None, "Scoring images", total=count, unit=" images") as bar:
        while len(unsettled):
            new = unsettled[: max(_FIRST_ROUND, int(_GROWTH * np.sum(best_class >= 0)))]
            best_class[new] = score(new.tolist()).argmax(axis=1)
            nearest, likeness = np.c_[nearest, np.tile(new, (count, 1))], np.c_[likeness, points @ points[new].T]
            kept = np.argpartition(-likeness, min(_NEIGHBOURS, count) - 1, axis=1)[:, :_NEIGHBOURS]
            nearest, likeness = np.take_along_axis(nearest, kept, axis=1), np.take_along_axis(likeness, kept, axis=1)
            agree = np.ptp(best_class[nearest], axis=1) == 0
            # An image of a rare class lies outside its neighbours, though they may agree on a class like it.
            lies_among = likeness.max(axis=1) >= _least_likeness(points[nearest])
            unsettled = np.flatnonzero((best_class < 0) & ~(agree & lies_among))
            bar.update(count - len(unsettled) - bar.n)
    scored = np.flatnonzero(best_class >= 0)
    nearest[scored] = scored[:, None]
    cells = np.arange(count).repeat(nearest.shape[1]), np.searchsorted(scored, nearest.ravel())
    averaging = sparse.csr_array((np.full(nearest.size, 1 / nearest.shape[1], np.float32), cells))
    return averaging @ np.exp(score(scored.tolist())), len(scored)


def _least_likeness(groups: Features) -> NDArray[np.float32]:
    """For each group of points, the cosine of the two that lie farthest apart."""
    return (groups @ groups.transpose(0, 2, 1)).min(axis=(1, 2))
