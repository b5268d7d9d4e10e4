"""Unpacks or generates a dataset in the cache, unless it is a folder already, and notes where it lies."""

from pathlib import Path
from typing import Any

from everylabel.common.archives import Archive, unpack
from everylabel.common.files import atomic, write_json
from everylabel.common.messages import InputError
from everylabel.common.steps import run_step
from everylabel.studies.datasets.formats import FORMATS


def main(location: dict[str, Any], out: Path) -> None:
    if location["missing"]:
        raise InputError(location["missing"])
    layout, folder = FORMATS[location["format"]], Path(location["folder"])
    archives = [(Path(path), Archive(**archive)) for path, archive in location["archives"]]
    if archives:
        unpack(archives, folder)
    elif layout.generator and not folder.exists():
        with atomic(folder) as partial:
            layout.generate(partial)
    root = layout.folder.find_root(folder, shown_as=archives[0][0] if archives else None)
    # Not resolved: a cache inside the project moves with it.
    write_json(out, {"format": location["format"], "root": str(root)})


if __name__ == "__main__":
    run_step(main)
