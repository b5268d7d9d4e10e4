"""The CSV of pybioclip's `bioclip predict`: a row per image and class, by ranks or by the user's own names."""

from pathlib import Path

from everylabel.common.spreadsheet import read_sheet
from everylabel.exchange.labels import NO_RANK, Export, Files, Label, from_all_folders, image_label, model_output
from everylabel.exchange.taxa import taxon

TITLE = "BioCLIP"
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus")
_COLUMNS = (*_RANKS, "species", "common_name", "classification")


def has_header(keys: set[str]) -> bool:
    return {"filename", "score"} <= keys and bool(keys & {"kingdom", "classification"})


def read(files: Files, question: str | None) -> Export:
    labels: dict[Path, list[Label]] = {file: [] for file in files}
    for file in files:
        sheet = read_sheet(file, ["file_name", "score"], only=_COLUMNS)
        for line, row in zip(sheet.index, sheet.to_dict("records"), strict=True):
            higher = {rank: row[rank] for rank in _RANKS}
            lineage = ((NO_RANK, row["classification"]),) if row["classification"] else taxon(higher, row["species"])
            image = image_label(f"{file.name}, line {line}", row["file_name"], lineage=lineage)
            labels[file].append(image._replace(common_name=row["common_name"]).by_model(TITLE, row["score"]))
    return model_output(from_all_folders(labels))
