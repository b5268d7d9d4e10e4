"""What each tool's reader gives: every label that the export holds, including those that cannot be used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from everylabel.datasets.questions import Answer
from everylabel.hierarchy.lineages import GENUS, RANK, SPECIES, SUBSPECIES, Lineage, unranked
from everylabel.hierarchy.names import UNIDENTIFIED as UNSURE
from everylabel.hierarchy.names import (
    determined_part,
    is_placeholder,
    parse_scientific,
    split_at_doubt,
    with_usual_hybrid_signs,
)

TOP = -1  # the rank of classes such as "animal" and "blank"
NO_RANK = GENUS - 0.5  # that of a one-word name which comes without
UNIDENTIFIED = "nobody could identify it"
UNLABELLED = "nobody has labelled it"
ONLY_PREDICTED = "its class is only predicted"
NO_IMAGE = "it is a video or a sound"
NO_SCORE = 1.0  # where a tool may keep none, a model is taken to be sure; a fit learns how far to trust it

Ids = tuple[tuple[str, str], ...]  # each under the name of the tool's own column


class Label(NamedTuple):
    """What a person said of an image or, if it has a `source`, what a model said."""

    place: str  # the file, and the line or record
    key: str  # the tool's id of the image
    image: str  # a path from the export's folder, or a web address
    lineage: Lineage = ()
    annotator: str = ""
    group: str = ""  # the site
    verdict: str = ""  # labels of one image that share this describe it together, as two species do
    why_empty: str = UNLABELLED
    left_out: str = ""  # why, if it is
    file_name: str = ""  # under which the user may have the file
    common_name: str = ""
    sequence: str = ""  # the burst
    time: str = ""  # when the image was taken
    individuals: str = ""  # how many were counted
    image_ids: Ids = ()
    row_ids: Ids = ()
    source: str = ""
    score: float = 1.0

    def by_model(self, source: str, score: Any) -> "Label":
        """This label as a model's, or left out if its score cannot be read."""
        try:
            probability = float(str(score).replace(",", "."))
        except ValueError:
            probability = -1.0
        fault = "" if 0 <= probability <= 1 else "its score is no probability from 0 to 1"
        return self._replace(source=source, score=probability, annotator="", left_out=self.left_out or fault)


@dataclass
class Export:
    source: str  # what was read, in words
    labels: list[Label]
    notes: list[str] = field(default_factory=list)
    originals: list[Path] = field(default_factory=list)  # the files that results can be written back into
    title: str = ""  # of the tool, if it is not its reader's
    lookalikes: list[tuple[str, str]] = field(default_factory=list)  # names that may be one class's old and new code


def taxon(higher: Mapping[str, str], name: str = "", rank: str = "") -> Lineage:
    """From names by rank, and a scientific name, which brings its own genus."""
    steps: dict[float, str] = {
        RANK[key]: cell for key, cell in higher.items() if key in RANK and not is_placeholder(cell)
    }
    if is_placeholder(name):
        return tuple(sorted(steps.items()))
    name = _sure_part(with_usual_hybrid_signs(" ".join(name.split())))
    first, _, rest = name.partition(" ")
    words = parse_scientific(name)[0] or ([first] if determined_part(name) == first.lower() else [])
    if len(words) == 1 and (not rest or determined_part(name) or rank):
        given = next((level for level, cell in steps.items() if cell == first), NO_RANK)
        if rank in RANK or GENUS not in steps:  # otherwise it is the genus, or an unknown part of that
            steps[min(RANK.get(rank, given), SPECIES)] = first
    elif len(words) > 1:
        steps.setdefault(GENUS, first)
        steps.setdefault(SPECIES, " ".join(words[:2]))
        if len(words) > 2 and max(steps) == SPECIES:
            steps[SUBSPECIES] = " ".join(words)
    elif name not in steps.values():  # a hybrid, a morphospecies or a common name
        steps[SPECIES] = name
        if " × " in name and _has_one_genus(name):
            steps.setdefault(GENUS, first)
    return tuple(sorted(steps.items()))


def _sure_part(name: str) -> str:
    """Larus for "Larus cf. fuscus", "Larus fuscus agg." and "Larus fuscus/canus": doubt makes a label coarser."""
    before, after = split_at_doubt(name) or (name.partition("/")[0] if _has_one_genus(name) else name, "")
    words = parse_scientific(before if before else after)[0]
    if before == name or not words:
        return name
    return " ".join(words if before and after else words[:-1]) or name


def _has_one_genus(name: str) -> bool:
    return len(set(re.findall(r"[A-Z][a-z]+", name))) == 1


def answered(vote: Label, answers: list[Answer], chosen: list[str], *, refine: bool) -> list[Label]:
    """A label for each class that a vote names. With `refine`, each question's answers lie under the last one's."""
    groups = [own for name in chosen if (own := [path for question, path in answers if question == name])]
    if not groups:
        return [vote._replace(left_out=vote.left_out or f"it has no answer to {' or '.join(chosen)}")]
    paths = [sum(steps, ()) for steps in product(*groups)] if refine else [path for own in groups for path in own]
    paths = [tuple(takewhile(lambda name: name.lower() not in UNSURE, path)) for path in paths]
    # Ticking a species may also tick its genus.
    paths = [path for path in paths if not any(other[: len(path)] == path != other for other in paths)]
    return [vote._replace(lineage=unranked(path), why_empty=UNIDENTIFIED) for path in paths]
