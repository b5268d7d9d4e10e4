"""The classes that a reviewer can name: the search, the list to browse, and the cells that save a name."""

import re
import unicodedata
from collections import defaultdict
from difflib import get_close_matches
from functools import cached_property
from heapq import nsmallest
from itertools import compress
from typing import Any

import numpy as np

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.hierarchy.graph import Hierarchy, Indices, path_to
from everylabel.hierarchy.labels import LabelMatcher, is_blank
from everylabel.model.answers import UNLISTED, UNUSABLE

_MOST_OUTLINED = 1000  # nodes; a longer list is of less use than the search
_MOST_FOUND = 12
_WHOLE_NAME, _STARTS_OF_WORDS, _INSIDE_WORDS = range(3)  # how well a name fits, the best first
_MISSPELT = 0.85  # the least likeness of a name that is offered for one that fits nothing
# Unicode takes no accent off these letters.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "'": "", "ʻ": ""})

Cells = dict[str, str]  # of a row of answers.csv, by column


class ClassList:
    """The hierarchy's nodes, and the classes that answers have added to them."""

    def __init__(self, tree: Hierarchy, labelled: Indices):
        """`labelled` has the nodes that the survey's labels name."""
        self.tree, self.matcher, self._labelled = tree, LabelMatcher(tree), labelled
        self.added: dict[str, str] = {}  # with the parent of each; the `AnswerBook` keeps them current
        self.blank = next(compress(tree.leaves, is_blank(tree, tree.leaf_nodes)), None)
        self.other_names: dict[str, list[str]] = defaultdict(list)
        for name, node in tree.other_names:
            if name != node:
                self.other_names[node].append(name)
        self._keys = {node: [_plain(name) for name in (node, *self.other_names[node])] for node in tree.nodes}

    def __contains__(self, name: str) -> bool:
        return name in self.matcher.exact or name in self.added

    def describe(self, name: str) -> dict[str, Any]:
        """The class's `other` names, its `rank` if known, and its `lineage`: the groups above it, without the root."""
        node = self._node(name)
        path = [self.tree.nodes[step] for step in path_to(self.tree, node) if step]
        if name not in self.matcher.exact:
            other = "" if name == UNUSABLE_CLASS else "not on the list"
            return {"name": name, "other": other, "rank": "", "lineage": path}
        other = ", ".join(self.other_names[name][:2])
        return {"name": name, "other": other, "rank": self.tree.ranks[node], "lineage": path[:-1]}

    def covers(self, group: str, name: str) -> bool:
        """Whether `group` is the class `name`, or lies above it."""
        above = self.tree.ancestors[[self._node(name)]].indices
        return group == name or self.matcher.exact.get(group, -1) in above

    def _node(self, name: str) -> int:
        """For an added class the node of its parent, and for an unknown name the root."""
        return self.matcher.exact.get(self.added.get(name, name), 0)

    def find(self, text: str, near: list[int]) -> tuple[list[str], bool]:
        """The classes that fit the text, the best first, and whether it can only mean that one, so that Enter saves it.

        Of equal fits, those under a node in `near` come first.
        """
        tree, keys = self.tree, self._keys | {name: [_plain(name)] for name in self.added}
        under_near = set(compress(tree.nodes, tree.ancestors[:, near].sum(axis=1)))
        # Checklists write Henslow's Sparrow, Henslows Sparrow and Henslow Sparrow.
        spellings = _plain(text), _plain(re.sub(r"['’]s\b", "", text, flags=re.IGNORECASE))
        words = spellings[1].split()

        fits = {name: fit for name, own in keys.items() if (fit := _fit(own, spellings, words)) is not None}
        if words:  # an abbreviation such as "L. fuscus" or "Larus sp."
            fits |= {tree.nodes[node]: _WHOLE_NAME for node in self.matcher.candidates(text)}
        if not fits:
            owners = {key: name for name, own in keys.items() for key in own}
            return [owners[key] for key in get_close_matches(spellings[0], owners, cutoff=_MISSPELT)], False
        names = nsmallest(_MOST_FOUND, fits, key=lambda name: (fits[name], name not in under_near))
        best = fits[names[0]]
        return names, bool(words) and best != _INSIDE_WORDS and list(fits.values()).count(best) == 1

    @cached_property
    def outline(self) -> list[tuple[str, int, bool]]:
        """Each node below its parent, with its depth and whether it is a leaf. Of a long list, the labelled part."""
        tree, nodes = self.tree, np.arange(len(self.tree))
        if len(nodes) > _MOST_OUTLINED:
            nodes = np.unique(tree.ancestors[self._labelled].indices)
        if len(nodes) > _MOST_OUTLINED:
            return []
        paths = [[step for step in path_to(tree, int(node)) if step] for node in nodes if node]
        paths.sort(key=lambda path: [(not tree.is_leaf[step], step) for step in path])
        return [(tree.nodes[node], len(above), tree.is_leaf[node]) for *above, node in paths]

    def groups(self, likely: list[str]) -> dict[str, int]:
        """The groups for something unlisted, with their depths. Without an outline, those of the `likely` classes."""
        if self.outline:
            return {name: depth for name, depth, is_leaf in self.outline if not is_leaf}
        return {group: depth for name in likely for depth, group in enumerate(self.describe(name)["lineage"])}

    def cells_for(self, name: str) -> Cells:
        """The cells that say this class: a listed one by any of its names, or one that answers have added."""
        if name == UNUSABLE_CLASS:
            return {"label": "", "off_list": UNUSABLE}
        if name in self.added:
            return self.cells_for_unlisted(name, self.added[name])
        if not name.strip():
            raise InputError("Type a name, or skip the image.")
        if len(nodes := self.matcher.candidates(name)) != 1:
            raise InputError(self.matcher.explain(name, "the list of classes"))
        return {"label": self.tree.nodes[nodes[0]]}

    def cells_for_unlisted(self, typed: str, group: str) -> Cells:
        """The cells for something that is not on the list. Its name and its group may each be empty."""
        typed = " ".join(typed.split())
        if typed and len(self.matcher.named(typed)) == 1:
            return self.cells_for(typed)
        group = "" if group in ("", self.tree.nodes[0]) else self.cells_for(group)["label"]
        return {"label": group, "off_list": UNLISTED, "unlisted_name": typed}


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
