"""The bundled WordNet 3.0, and hierarchies cut from it."""

import shutil
import warnings
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from everylabel.common.messages import InputError
from everylabel.common.resources import bundled
from everylabel.hierarchy.graph import Hierarchy


@cache
def open_wordnet() -> Any:
    """NLTK's reader on the bundled corpus, which is unzipped for this process because seeking in a zip is slow."""
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    folder = TemporaryDirectory(prefix="everylabel-wordnet-")
    shutil.unpack_archive(bundled("wordnet-3.0.zip"), Path(folder.name, "corpora"))
    nltk.data.path.insert(0, folder.name)

    class Reader(WordNetCorpusReader):
        corpus_folder = folder  # removed when the process ends

        def map_wn(self, version: str = "wordnet") -> None:
            """NLTK would spend seconds on mapping WordNet 3.0 to itself."""

    with warnings.catch_warnings(action="ignore"):  # about translations, which nothing here uses
        return Reader(str(Path(folder.name, "corpora", "wordnet")), None)


def hypernym_closure(wnids: Iterable[str]) -> Hierarchy:
    """The nouns with these ids (such as n01440764) and everything above them."""
    paths = [path for wnid in wnids for path in _noun(wnid).hypernym_paths()]  # each from the top down
    edges = [(_wnid(child), _wnid(parent)) for path in paths for parent, child in pairwise(path)]
    names = {_wnid(synset): synset.lemma_names()[0].replace("_", " ") for path in paths for synset in path}
    return Hierarchy.from_edges(edges, names)


def _wnid(synset: Any) -> str:
    return f"n{synset.offset():08d}"


def _noun(wnid: str) -> Any:
    synset = None
    if wnid[:1] == "n" and wnid[1:].isdigit():
        with warnings.catch_warnings(action="ignore"):
            synset = open_wordnet().synset_from_pos_and_offset("n", int(wnid[1:]))
    if synset is None:
        raise InputError(f'"{wnid}" is not the id of a noun in WordNet 3.0, such as n01440764.')
    return synset
