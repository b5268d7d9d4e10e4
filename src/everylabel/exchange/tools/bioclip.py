"""The CSV of pybioclip's `bioclip predict`: a row per image and class, by ranks or by the user's own names."""

from pathlib import Path

from everylabel.common.spreadsheet import read_sheet
from everylabel.datasets.file_names import slashed
from everylabel.exchange.labels import NO_RANK, Export, Label, taxon

TITLE = "BioCLIP"
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus")
_COLUMNS = (*_RANKS, "species", "common_name", "classification")


def has_header(keys: set[str]) -> bool:
    return {"filename", "score"} <= keys and bool(keys & {"kingdom", "classification"})


def read(files: list[Path], question: str | None) -> Export:
    labels = []
    for file in files:
        sheet = read_sheet(file, ["file_name", "score"], only=_COLUMNS)
        for line, row in zip(sheet.index, sheet.to_dict("records"), strict=True):
            higher = {rank: row[rank] for rank in _RANKS}
            lineage = ((NO_RANK, row["classification"]),) if row["classification"] else taxon(higher, row["species"])
            image = Label(f"{file.name}, line {line}", slashed(row["file_name"]), row["file_name"], lineage)
            labels.append(image._replace(common_name=row["common_name"]).by_model(TITLE, row["score"]))
    return Export(f"predictions for {len({label.key for label in labels}):,} images", labels)
