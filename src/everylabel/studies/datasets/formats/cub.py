"""CUB-200-2011: the files of NABirds, but no hierarchy. Ours is order, family, kind of bird, class.

The kind is the last word of a class's name. workflow/resources/cub-families.csv has the family of each kind, and of the
few birds that are in another family than their namesakes. A language model wrote it from general knowledge; a test
compares it with the eBird taxonomy.
"""

import csv
from pathlib import Path

from everylabel.common.messages import InputError
from everylabel.common.resources import bundled
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.formats.nabirds import read_pairs, read_samples

__all__ = ["read_hierarchy", "read_samples"]


def read_hierarchy(root: Path) -> Hierarchy:
    """Classes go by their number, as in the label files."""
    listed = read_pairs(root / "classes.txt")
    names = {number: folder.partition(".")[2].replace("_", " ") for number, folder in listed.items()}
    edges = []
    for number, name in names.items():
        order, family = order_and_family(name)
        kind = f"{name.split()[-1]} ({family})"
        edges += [(number, kind), (kind, family), (family, order), (order, "Aves")]
    return Hierarchy.from_edges(edges, names)


def order_and_family(name: str) -> tuple[str, str]:
    with bundled("cub-families.csv").open(encoding="utf-8") as rows:
        known = {row["name"]: (row["order"], row["family"]) for row in csv.DictReader(rows)}
    if found := known.get(name) or known.get(name.rpartition(" ")[2]):
        return found
    raise InputError(f'classes.txt: "{name}" is no class of CUB-200-2011. For other birds, use the format `table`.')
