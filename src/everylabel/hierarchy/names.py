"""Habits of biological names that both taxonomies and labels show."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from everylabel.common.spreadsheet import BLANKS, name_key

UNIDENTIFIED = frozenset({"unknown", "unidentified", "unidentifiable", "undetermined", "unclassified", "unassigned"})

# "Larus sp. 1" is not among these: a numbered morphospecies is a class of its own.
_UNDETERMINED = re.compile(r"(^| )(gen\.? (et )?)?(spp?|ssp|spec|species|indet|sp\.? indet)\.?( \([^()]*\))?$")
_NO_TAXON = {"none", "n.a.", "tbd", "indet", "indet.", "undefined", "unranked", "no rank", "not assigned"}
_PLACEHOLDER = re.compile(
    rf"({'|'.join(UNIDENTIFIED)})( (kingdom|phylum|class|order|family|genus|species))?|.*incertae sedis.*|[-?.]+"
)
_GENUS = re.compile(r"×?[A-Z][a-zëæœ-]+")
_EPITHET = re.compile(r"×?(\d+-)?[a-zà-ÿœ][a-zà-ÿœ-]+")  # Coccinella 7-punctata
_BRACKETS = re.compile(r"\([^()]*\)|\[[^][]*\]")
# What stands before the epithet of a rank below the species, among botanists and among zoologists.
_BELOW_SPECIES = {"subsp", "ssp", "var", "subvar", "f", "fo", "forma", "subf", "convar", "nothosubsp", "nothovar"}
_BELOW_SPECIES |= {"m", "morph", "morpha", "ab", "natio"}
# The words in lower case that may follow a name: parts of authors' names, and notes on its status or on the specimen.
_AFTER_NAME = {"de", "del", "della", "da", "di", "du", "van", "von", "der", "den", "la", "le", "ex", "et", "in", "al"}
_AFTER_NAME |= {"do", "dos", "das", "des", "ten", "ter", "zur", "af", "y", "f", "fil", "auct", "hort", "emend", "non"}
_AFTER_NAME |= {"sensu", "lato", "stricto", "s.l", "s.s", "s.str", "s.lat", "s", "l", "str", "lat", "nom", "nud", "cv"}
_AFTER_NAME |= {"juv", "imm", "ad"}
# After a species' name, each of these makes it mean more than that species.
_WIDENING = ("agg", "aggr", "aggregate", "complex", "group", "gr", "grp", "hybrid", "hybrids")
_WIDENED = re.compile(rf"[ -](species[ -])?({'|'.join(_WIDENING)})\.?$")
_NO_EPITHETS = _BELOW_SPECIES | _AFTER_NAME | {*_WIDENING, "sp", "spp", "cf", "aff", "nr", "or", "and"}
_DOUBT = re.compile(r"(?:^| )(?:sp\. )?(?:cf|cfr|aff|nr)(?:\. ?| )| ?\(\?\)| ?\? ?", re.IGNORECASE)
BELOW_GENUS = {"subgenus": "subg|subgen", "section": "sect", "subsection": "subsect|ser"}  # and their abbreviations
_PART_OF_GENUS = re.compile(
    rf"([A-Z][a-zë]+) (?:\(([A-Z][a-zë]+)\)|({'|'.join(BELOW_GENUS.values())})\. ([A-Z][a-zë]+))(?: (.*))?"
)

_ANIMALS = {"animalia", "metazoa", "animal", "animals", "chordata", "arthropoda", "mammalia", "aves", "insecta"}
_NO_ANIMALS = {"plantae", "viridiplantae", "plant", "plants", "fungi", "bacteria", "archaea"}
_UNDER_EITHER_CODE = {"chromista", "protozoa", "protista"}

# Spellings of one name, each with the one that the parser goes on with.
_RESPELLINGS = {
    re.compile(r"† ?"): "",  # extinct
    re.compile(r",? ((sp|ssp|subsp|gen|comb|stat|nom)\. ?(nov|n)\.?|n\. ?(sp|ssp)\.?)$"): "",  # newly described
    re.compile(r"^(\w+) \([A-Z][a-z]+\)(?= [a-z]{3})"): r"\1",  # Bombus (Pyrobombus) pratorum, with its subgenus
    re.compile(r"^(\w+) \(([a-z]+)\)(?= [a-z]{3})"): r"\1 \2",  # Larus (fuscus) graellsii
    re.compile(r"^(\w+) kl\.(?= )"): r"\1",  # Pelophylax kl. esculentus, a klepton
}
_HYBRID_SIGNS = {
    re.compile(r" ?[×✕⨯] ?| [xX] "): " × ",
    re.compile(r" x(?=[bcdfgjklmnpqrstvwz][a-z]{2}|[A-Z][a-z.])"): " × ",  # no Latin word starts with x and these
    re.compile(r"^( × |[xX] |x)(?=[A-Z][a-z])"): "×",  # a hybrid genus
    re.compile(r"^(×?[A-Z][a-zë-]+) × (?=[a-z])"): r"\1 ×",  # a hybrid with an epithet of its own
}


class PartOfGenus(NamedTuple):
    genus: str
    name: str
    rank: str
    whole_name: str  # with its genus, since a subgenus is often named like that
    has_epithet: bool  # then the name is that of a species in it


def part_of_genus(name: str) -> PartOfGenus | None:
    """Parses a name that starts like "Calathus (Lindrothius)", as zoologists write it, or "Carex subg. Vignea"."""
    if not (match := _PART_OF_GENUS.fullmatch(name)):
        return None
    genus, in_brackets, mark, marked, rest = match.groups("")
    rank = next((rank for rank, marks in BELOW_GENUS.items() if mark in marks.split("|")), "subgenus")
    whole_name = name.removesuffix(rest).strip()
    return PartOfGenus(genus, in_brackets or marked, rank, whole_name, is_epithet(rest.partition(" ")[0]))


@lru_cache(2**14)
def determined_part(name: str) -> str | None:
    """The key of "Larus" for "Larus sp." and its like, empty for a bare "sp.", and None for any other name."""
    rest, count = _UNDETERMINED.subn("", name_key(name))
    return rest if count else None


def is_placeholder(cell: str) -> bool:
    """Whether a cell only says that its rank has no name."""
    key = name_key(cell)
    return key in BLANKS or key in _NO_TAXON or bool(_PLACEHOLDER.fullmatch(key))


def without_qualifier(name: str) -> str:
    """A name without what tells it from a namesake: Morus for "Morus (Sulidae)"."""
    return name.partition(" (")[0]


def without_brackets(name: str) -> str:
    return " ".join(_BRACKETS.sub("", name).split())


def is_epithet(word: str) -> bool:
    return word not in _NO_EPITHETS and bool(_EPITHET.fullmatch(word))


def has_one_genus(name: str) -> bool:
    """Whether both parts of a name like "Larus fuscus/canus" are of one genus."""
    return len(set(re.findall(r"[A-Z][a-z]+", name))) == 1


def has_latin_ending(word: str) -> bool:
    return word.endswith(("a", "ae", "i", "is", "us", "um"))


def with_usual_hybrid_signs(name: str) -> str:
    """The sign stands apart between two parents, as in "Morus alba × rubra", and touches a hybrid's own name."""
    for pattern, usual in _HYBRID_SIGNS.items():
        name = pattern.sub(usual, name)
    return name.strip()


def split_at_doubt(name: str) -> tuple[str, str] | None:
    """What stands before and after the "cf.", "aff.", "?" or "agg." that makes a name less than sure."""
    mark = _DOUBT.search(name) or (_WIDENED.search(name) if name.count(" ") + name.count("-") > 1 else None)
    return (name[: mark.start()], name[mark.end() :]) if mark else None


def without_accents(name: str) -> str:
    """Isoetes for Isoëtes: the codes of nomenclature count them as one spelling."""
    letters = unicodedata.normalize("NFD", name.replace("æ", "ae").replace("œ", "oe"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def parse_scientific(name: str) -> tuple[list[str], str]:
    """The genus and epithets, and the authors or note: Poa, annua and supina for "Poa annua L. var. supina Link".

    The list is empty for anything else, such as two names or a morphospecies. That is why this is no call to GBIF's
    name parser, which reads "Acanthis flammea/cabaret" and "Morus alba ×rubra" as the first of their species.
    """
    for pattern, usual in _RESPELLINGS.items():
        name = pattern.sub(usual, name)
    first, *tokens = with_usual_hybrid_signs(name).split() or [""]
    words, rest, is_marked = [first], list[str](), False
    for token, following in zip_longest(tokens, tokens[1:], fillvalue=""):
        if is_epithet(token) and (is_marked or not rest):
            words.append(token)
            is_marked = False
        elif not (is_marked := len(words) > 1 and token.rstrip(".") in _BELOW_SPECIES and is_epithet(following)):
            rest.append(token)
    plain = without_brackets(" ".join(rest))
    has_more = "/" in plain or any(word.islower() and word.strip(".,") not in _AFTER_NAME for word in plain.split())
    is_name = _GENUS.fullmatch(first) and not has_more and not re.search(r"(^| )×", plain)
    return (words, " ".join(rest)) if is_name else ([], "")


def is_animal(names: Iterable[str]) -> bool | None:
    """Whether a lineage is an animal's, or None if its names do not tell.

    Zoologists and botanists name their taxa independently, so Morus is both a gannet and a mulberry. Their families
    end differently, which tells them apart where a list gives no kingdom.
    """
    keys = {without_qualifier(name).lower() for name in names}
    if keys & _ANIMALS or keys & _NO_ANIMALS:
        return bool(keys & _ANIMALS)
    if keys & _UNDER_EITHER_CODE:
        return None
    if any(key.endswith(("aceae", "opsida", "phyta", "mycota")) for key in keys):
        return False
    return True if any(key.endswith("idae") for key in keys) else None


def is_authorship(text: str) -> bool:
    """Whether a year or an abbreviation shows that the rest of a name is its author, and not a word of the name."""
    return bool(re.search(r"\b(1[789]|20)\d\d\b|[A-Z]\w*\.", text))
