"""Finds classes by any of their names, as the reviewer types."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from heapq import nsmallest

from everylabel.common.spreadsheet import name_key
from everylabel.hierarchy.labels import LabelMatcher

_MOST_FOUND = 12
_WHOLE_NAME, _STARTS_OF_WORDS, _INSIDE_WORDS = range(3)  # how well a name fits, the best first
_MISSPELT = 0.85  # the least likeness of a name that is offered for one that fits nothing
# Unicode takes no accent off these letters.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "'": "", "ʻ": ""})


@dataclass(frozen=True)
class Found:
    names: list[str]  # of classes, the best fit first
    is_certain: bool  # whether the text can only mean the first, so that Enter may save it


class NameSearch:
    def __init__(self, matcher: LabelMatcher):
        self._matcher, tree = matcher, matcher.tree
        self.other_names: dict[str, list[str]] = defaultdict(list)
        for name, node in tree.other_names:
            if name != node:
                self.other_names[node].append(name)
        self._keys = {node: [_plain(name) for name in (node, *self.other_names[node])] for node in tree.nodes}

    def find(self, text: str, near: Iterable[int] = (), added: Iterable[str] = ()) -> Found:
        """The classes, also the `added`, that fit the text. Of equal fits, those under a node in `near` come first."""
        tree, keys = self._matcher.tree, self._keys | {name: [_plain(name)] for name in added}
        is_near = self._matcher.tree.ancestors[:, list(near)].sum(axis=1) > 0
        is_far = dict(zip(tree.nodes, (~is_near).tolist(), strict=True))
        # Checklists write Henslow's Sparrow, Henslows Sparrow and Henslow Sparrow.
        spellings = _plain(text), _plain(re.sub(r"['’]s\b", "", text, flags=re.IGNORECASE))
        words = spellings[1].split()

        fits = {name: fit for name, own in keys.items() if (fit := _fit(own, spellings, words)) is not None}
        if words:  # an abbreviation such as "L. fuscus" or "Larus sp."
            fits |= {tree.nodes[node]: _WHOLE_NAME for node in self._matcher.candidates(text)}
        if not fits:
            owners = {key: name for name, own in keys.items() for key in own}
            return Found([owners[key] for key in get_close_matches(spellings[0], owners, cutoff=_MISSPELT)], False)
        names = nsmallest(_MOST_FOUND, fits, key=lambda name: (fits[name], is_far.get(name, True)))
        best = fits[names[0]]
        return Found(names, bool(words) and best != _INSIDE_WORDS and list(fits.values()).count(best) == 1)


def _fit(keys: list[str], spellings: tuple[str, str], words: list[str]) -> int | None:
    keys = [key for key in keys if all(word in key for word in words)]
    if not keys:
        return None
    if any(key in spellings for key in keys):
        return _WHOLE_NAME
    starts_words = any(all(f" {word}" in f" {key}" for word in words) for key in keys)
    return _STARTS_OF_WORDS if starts_words else _INSIDE_WORDS


def _plain(text: str) -> str:
    """The text in lower case, without accents or apostrophes, and with a space for any other punctuation."""
    letters = unicodedata.normalize("NFKD", name_key(text)).translate(_PLAIN_LETTERS)
    return " ".join(re.findall(r"\w+", "".join(letter for letter in letters if not unicodedata.combining(letter))))
