"""What each tool's reader gives: every label that the export holds, including those that cannot be used."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from everylabel.common.errors import InputError, suggest
from everylabel.hierarchy.lineages import GENUS, RANK, SPECIES, SUBSPECIES, Lineage
from everylabel.hierarchy.names import determined_part, is_placeholder, parse_scientific

TOP = -1  # the rank of classes such as "animal" and "blank"
UNIDENTIFIED = "nobody could identify it"
UNLABELLED = "nobody has labelled it"
_ABOUT_THE_CLASS = ("label", "class", "categor", "species", "choice", "taxon")


class Label(NamedTuple):
    place: str  # the file, and the line or record
    key: str  # the tool's id of the image
    image: str  # a path from the export's folder, or a web address
    lineage: Lineage = ()
    annotator: str = ""
    group: str = ""
    verdict: str = ""  # labels of one image that share this describe it together, as two species do
    why_empty: str = UNLABELLED
    left_out: str = ""  # why, if it is
    file_name: str = ""  # under which the user may have the file
    common_name: str = ""


@dataclass
class Export:
    source: str  # what was read, in words
    labels: list[Label]
    notes: list[str] = field(default_factory=list)


def taxon(higher: Mapping[str, str], name: str = "", rank: str = "") -> Lineage:
    """From names by rank, and a scientific name, which brings its own genus."""
    steps = {RANK[key]: cell for key, cell in higher.items() if key in RANK and not is_placeholder(cell)}
    if is_placeholder(name):
        return tuple(sorted(steps.items()))
    name = " ".join(name.split())
    first, _, rest = name.partition(" ")
    words = parse_scientific(name)[0] or ([first] if determined_part(name) == first.lower() else [])
    if len(words) == 1 and (not rest or determined_part(name) or rank):
        given = next((level for level, cell in steps.items() if cell == first), GENUS)
        steps[min(RANK.get(rank, given), SPECIES)] = first
    elif len(words) > 1:
        steps.setdefault(GENUS, first)
        steps.setdefault(SPECIES, " ".join(words[:2]))
        if len(words) > 2 and max(steps) == SPECIES:
            steps[SUBSPECIES] = " ".join(words)
    elif name not in steps.values():  # a hybrid, a morphospecies or a common name
        steps[SPECIES] = name
    return tuple(sorted(steps.items()))


def choose_questions(asked: Iterable[str], wanted: str | None, preferred: Iterable[str] = ()) -> tuple[list[str], str]:
    """Which of the questions that were put to annotators give the label, and a note if there was a choice.

    `asked` has an entry per answer. `wanted` is the user's choice, with commas between several.
    """
    counts = Counter(asked)
    if not counts:
        raise InputError("The export holds no answer that names a class.")
    if wanted:
        by_name = {question.lower(): question for question in counts}
        if unknown := [name for name in map(str.strip, wanted.split(",")) if name.lower() not in by_name]:
            raise InputError(f'The export has no question "{unknown[0]}".{suggest(unknown[0], counts)}')
        return [by_name[name.strip().lower()] for name in wanted.split(",")], ""
    likeliest = max(counts, key=lambda name: (any(word in name.lower() for word in _ABOUT_THE_CLASS), counts[name]))
    chosen = list(dict.fromkeys(preferred)) or [likeliest]
    others = ", ".join(question for question in counts if question not in chosen)
    note = f"The labels are the answers to {', '.join(chosen)}, not to {others}. `convert --question` chooses another."
    return chosen, note if others else ""
