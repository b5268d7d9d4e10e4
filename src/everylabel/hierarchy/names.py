"""Habits of biological names that both taxonomies and labels show."""

import re

from everylabel.common.spreadsheet import name_key

# "Larus sp. 1" is not among these: a numbered morphospecies is a class of its own.
_UNDETERMINED = re.compile(r"(^| )(gen\.? (et )?)?(spp?|ssp|spec|species|indet|sp\.? indet)\.?$")


def determined_part(name: str) -> str | None:
    """The key of "Larus" for "Larus sp." and its like, empty for a bare "sp.", and None for any other name."""
    rest, count = _UNDETERMINED.subn("", name_key(name))
    return rest if count else None


def without_qualifier(name: str) -> str:
    """Morus, for the "Morus (Sulidae)" that tells it from another."""
    return name.partition(" (")[0]
