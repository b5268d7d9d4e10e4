"""The depth study, from files of text to the counts in results/<study>/flickr/."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.errors import and_more
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.common.spreadsheet import write_csv
from everylabel.studies.flickr.depth import DEPTHS, DepthFinder
from everylabel.studies.flickr.readers import read_rows
from everylabel.studies.flickr.results import Origin
from everylabel.studies.flickr.settings import FIELDS, FlickrSettings, TextFile
from everylabel.studies.flickr.tally import Tally
from everylabel.studies.flickr.variants import FITTED_VARIANTS, VARIANTS


def count_depths(files: Sequence[TextFile], keep_one_in: int = 1) -> Tally:
    for file in files:  # a wrong header in the last file should not wait for the first to be analysed
        next(read_rows(Path(file.path), file.format, file.encoding), None)
    tally = Tally(DepthFinder(), keep_one_in)
    for file in files:
        path = Path(file.path)
        counts = tally.add_file(
            path.name, progress(read_rows(path, file.format, file.encoding), path.name, unit=" rows")
        )
        log.info("%s: %s records.", path.name, f"{counts.records:,}")
        if counts.listed:
            others = and_more(counts.malformed, "malformed row")
            log.warning("%s, line %d: %s, so it was left out.%s", path.name, *counts.listed[0], others)
    return tally


def write_counts(tally: Tally, settings: FlickrSettings, folder: Path) -> None:
    counts, histograms, groups = [], [], []
    for position, field in enumerate(FIELDS):
        for variant, images in zip(VARIANTS, tally.images[position], strict=True):
            counts.append((field, variant, tally.with_field[position], tally.with_text[position], images.sum()))
            histograms += [(field, variant, depth, total) for depth, total in enumerate(images.sum(axis=0))]
            if variant in FITTED_VARIANTS:
                groups += [(field, variant, group, *own) for group, own in enumerate(images) if own.any()]
    malformed = [(file.name, *row) for file in tally.files for row in file.listed]
    for name, rows, columns in (
        ("counts", counts, ["field", "variant", "with_field", "with_text", "with_noun"]),
        ("histograms", histograms, ["field", "variant", "depth", "images"]),
        ("groups", groups, ["field", "variant", "group", *(f"depth_{depth}" for depth in range(DEPTHS))]),
        ("malformed", malformed, ["file", "line", "problem"]),
    ):
        write_csv(folder / f"{name}.csv", pd.DataFrame(rows, columns=columns))
    files = [{key: value for key, value in vars(file).items() if key != "listed"} for file in tally.files]
    days = tally.days()
    origin = Origin(
        settings.source, *settings.origin(), tally.records, settings.keep_one_in, files, days.total(), _span(days)
    )
    origin.write(folder)


def _span(days: Counter[date]) -> list[str]:
    """The 5% and 95% points. The first and the last date mean nothing, since some clocks are centuries off."""
    if not days:
        return []
    ordered = sorted(days)
    reached = np.cumsum([days[day] for day in ordered])
    return [str(ordered[index]) for index in np.searchsorted(reached, np.array([0.05, 0.95]) * reached[-1])]
