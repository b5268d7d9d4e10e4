"""Habits of biological names that both taxonomies and labels show."""

import re
from itertools import zip_longest

from everylabel.common.spreadsheet import BLANKS, name_key

UNIDENTIFIED = frozenset({"unknown", "unidentified", "unidentifiable", "undetermined", "unclassified", "unassigned"})

# "Larus sp. 1" is not among these: a numbered morphospecies is a class of its own.
_UNDETERMINED = re.compile(r"(^| )(gen\.? (et )?)?(spp?|ssp|spec|species|indet|sp\.? indet)\.?( \([^()]*\))?$")
_NO_TAXON = {"none", "n.a.", "tbd", "indet", "indet.", "undefined", "unranked", "no rank", "not assigned"}
_PLACEHOLDER = re.compile(
    rf"({'|'.join(UNIDENTIFIED)})( (kingdom|phylum|class|order|family|genus|species))?|.*incertae sedis.*|[-?.]+"
)
_GENUS = re.compile(r"×?[A-Z][a-zë-]+")
_EPITHET = re.compile(r"×?[a-zà-ÿ][a-zà-ÿ-]+")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^][]*\]")
_BELOW_SPECIES = {"subsp", "ssp", "var", "subvar", "f", "forma"}
_IN_AUTHORS = {"de", "del", "della", "da", "di", "du", "van", "von", "der", "den", "la", "le", "ex", "et", "in", "al"}
_IN_AUTHORS |= {"f", "fil", "auct", "hort", "emend", "sensu", "non", "nom", "nud", "s.l", "s.s", "s.str"}
_IN_AUTHORS |= {"do", "dos", "das", "des", "ten", "ter", "zur", "y", "s", "l", "str", "lat"}
_NO_EPITHETS = _BELOW_SPECIES | _IN_AUTHORS | {"sp", "spp", "cf", "aff", "nr", "or", "and"}


def determined_part(name: str) -> str | None:
    """The key of "Larus" for "Larus sp." and its like, empty for a bare "sp.", and None for any other name."""
    rest, count = _UNDETERMINED.subn("", name_key(name))
    return rest if count else None


def is_placeholder(cell: str) -> bool:
    """Whether a cell only says that its rank has no name."""
    key = name_key(cell)
    return key in BLANKS or key in _NO_TAXON or bool(_PLACEHOLDER.fullmatch(key))


def without_qualifier(name: str) -> str:
    """Morus, for the "Morus (Sulidae)" that tells it from another."""
    return name.partition(" (")[0]


def without_brackets(name: str) -> str:
    return " ".join(_BRACKETS.sub("", name).split())


def is_epithet(word: str) -> bool:
    return word not in _NO_EPITHETS and bool(_EPITHET.fullmatch(word))


def parse_scientific(name: str) -> tuple[list[str], str]:
    """The genus and epithets, and the authors or note: Poa, annua and supina for "Poa annua L. var. supina Link".

    The list is empty for anything else, such as two names or a morphospecies.
    """
    name = re.sub(r"^(\w+) \([A-Z][a-z]+\)(?= [a-z]{3})", r"\1", name)  # a subgenus
    first, *tokens = re.sub(r"^(\w+) [x×] (?=[a-z])", r"\1 ×", name).split() or [""]
    words, rest, is_marked = [first], list[str](), False
    for token, following in zip_longest(tokens, tokens[1:], fillvalue=""):
        if is_epithet(token) and (is_marked or not rest):
            words.append(token)
            is_marked = False
        elif not (is_marked := len(words) > 1 and token.rstrip(".") in _BELOW_SPECIES and is_epithet(following)):
            rest.append(token)
    plain = without_brackets(" ".join(rest))
    has_more = "/" in plain or any(word.islower() and word.strip(".,") not in _IN_AUTHORS for word in plain.split())
    is_name = _GENUS.fullmatch(first) and not has_more and not re.search(r"(^| )×", plain)
    return (words, " ".join(rest)) if is_name else ([], "")


def is_authorship(text: str) -> bool:
    """Whether a year or an abbreviation shows that the rest of a name is its author, and not a word of the name."""
    return bool(re.search(r"\b(1[789]|20)\d\d\b|[A-Z]\w*\.", text))
