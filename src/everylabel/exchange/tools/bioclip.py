"""The CSV of pybioclip's `bioclip predict`: a row per image and class, by ranks or by the user's own names."""

from typing import Any

from everylabel.exchange.labels import Export, Files, Label, from_all_folders, read_rows
from everylabel.exchange.taxa import taxon
from everylabel.hierarchy.lineages import NO_RANK

TITLE = "BioCLIP"
HEADERS = [["file_name", "score", "kingdom"], ["file_name", "score", "classification"]]
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus")
_COLUMNS = (*_RANKS, "species", "common_name", "classification")


def read(files: Files, question: str | None) -> Export:
    rows = {file: read_rows(file, ["file_name", "score"], _COLUMNS).to_dict("records") for file in files}
    return Export.of_model(from_all_folders({file: list(map(_suggestion, own)) for file, own in rows.items()}))


def _suggestion(row: dict[Any, str]) -> Label:
    higher = {rank: row[rank] for rank in _RANKS}
    lineage = ((NO_RANK, row["classification"]),) if row["classification"] else taxon(higher, row["species"])
    image = Label.of_file(row["place"], row["file_name"], lineage=lineage, common_name=row["common_name"])
    return image.by_model(TITLE, row["score"])
