"""The WordNet depth of a text: that of its deepest noun, each noun in its sense nearest the root.

All variants are found in one pass. A noun's depths are packed into one integer, with a lane of bits per variant in
which depth d sets the lowest d + 1. The bitwise or of a text's nouns is then the maximum in every lane.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, reduce
from itertools import compress, count, pairwise
from operator import or_

from everylabel.hierarchy.wordnet import open_wordnet
from everylabel.studies.flickr.variants import ENGLISH_STOP_WORDS, FILE_NAME, VARIANTS, rules_against

DEPTHS = 19  # the nouns of WordNet 3.0 lie at depths 0 to 18
_REMEMBERED_TOKENS = 500_000
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,32};)")  # uploaders often escape twice
_TAG = re.compile(r"<(?:/?[a-z]|!)[^<>]*>")
_LINK = re.compile(r"(?<![\w.-])(?:[a-z]++://|(?:[\w-]++\.)++[a-z]{2,}+/)\S*")
# A word keeps its inner hyphens, dots and apostrophes, so a bare domain or an email address is one token and no noun.
# Punctuation and line ends are tokens too: no multi-word noun reaches across them.
tokenise = re.compile(r"\w++(?:[-.'@]\w++)*+|\S|\n").findall


def plain_text(field: str) -> str:
    """The field in lower case, without HTML and links."""
    if "&" in field:
        field = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), field)
    if not field.isascii():
        field = unicodedata.normalize("NFC", field).replace("’", "'")
    field = field.lower()
    if "<" in field:
        field = _TAG.sub(" ", field)
    if "/" in field:
        field = _LINK.sub("\n", field)
    return field.strip()


def _pack(depth: int, variants: Iterable[str]) -> int:
    return sum((2 ** (depth + 1) - 1) << (DEPTHS * lane) for lane, name in enumerate(VARIANTS) if name in variants)


def unpack(packed: int) -> list[int]:
    """A depth per variant; -1 where there is no noun."""
    return [(packed >> (DEPTHS * lane) & (2**DEPTHS - 1)).bit_length() - 1 for lane in range(len(VARIANTS))]


_WITH_PHRASES = _pack(DEPTHS - 1, [name for name, rules in VARIANTS.items() if "phrases" in rules])
_WITH_FILE_NAMES = _pack(DEPTHS - 1, [name for name, rules in VARIANTS.items() if "file_names" not in rules])


class DepthFinder:
    def __init__(self) -> None:
        self._wordnet = open_wordnet()
        self._phrases = self._list_phrases()
        self._longest_from: dict[tuple[str, ...], int] = {}  # by the first two tokens
        for phrase in sorted(self._phrases, key=len):
            self._longest_from[phrase[:2]] = len(phrase)
        self._of_token = lru_cache(_REMEMBERED_TOKENS)(self._look_up)

    def depths(self, field: str) -> dict[str, int | None]:
        """The text's depth by variant; None where it has no noun."""
        found = unpack(self.packed_depths(plain_text(field)))
        return {name: depth if depth >= 0 else None for name, depth in zip(VARIANTS, found, strict=True)}

    def packed_depths(self, text: str) -> int:
        """The depths of a `plain_text` under all variants, in one integer."""
        tokens = tokenise(text)
        packed = reduce(or_, filter(None, map(self._of_token, tokens)), 0)
        if not self._longest_from.keys().isdisjoint(pairwise(tokens)):
            joined = reduce(or_, filter(None, map(self._of_token, self._join_phrases(tokens))), 0)
            packed = packed & ~_WITH_PHRASES | joined & _WITH_PHRASES
        return packed & _WITH_FILE_NAMES if packed and FILE_NAME.fullmatch(text) else packed

    def _look_up(self, token: str) -> int:
        forms = self._wordnet._morphy(token, "n")
        if not forms and token.endswith("'s"):
            token = token[:-2]
            forms = self._wordnet._morphy(token, "n")
        if not forms:
            return 0
        lemma = min(forms, key=len)  # as in NLTK's WordNetLemmatizer, which cannot be given a corpus
        depth = min(sense.min_depth() for sense in self._wordnet.synsets(lemma, "n"))
        dropped_by = rules_against(token, lemma)
        return _pack(depth, [name for name, rules in VARIANTS.items() if not rules & dropped_by])

    def _join_phrases(self, tokens: list[str]) -> list[str]:
        """From left to right, the longest multi-word noun takes the place of its words."""
        joined, done = [], 0
        for start in compress(count(), map(self._longest_from.__contains__, pairwise(tokens))):
            if start >= done:
                for stop in range(start + self._longest_from[tokens[start], tokens[start + 1]], start + 1, -1):
                    if lemma := self._phrases.get(tuple(tokens[start:stop])):
                        joined += [*tokens[done:start], lemma]
                        done = stop
                        break
        return joined + tokens[done:]

    def _list_phrases(self) -> dict[tuple[str, ...], str]:
        """WordNet's multi-word nouns by their tokens, in the singular and the plural."""
        irregular = defaultdict(list)
        for plural, singulars in self._wordnet._exception_map["n"].items():
            irregular[singulars[0]].append(plural)
        endings = self._wordnet.MORPHOLOGICAL_SUBSTITUTIONS["n"]
        phrases: dict[tuple[str, ...], str] = {}
        for lemma in self._wordnet.all_lemma_names("n"):
            if "_" in lemma:
                *first, last = tokenise(lemma.replace("_", " "))
                if first and first[0] not in ENGLISH_STOP_WORDS:  # "the city" is rarely London's
                    regular = [last.removesuffix(old) + new for new, old in endings if last.endswith(old)]
                    for plural in regular + irregular.get(last, []):
                        phrases.setdefault((*first, plural), lemma)
                    phrases[(*first, last)] = lemma
        return phrases
