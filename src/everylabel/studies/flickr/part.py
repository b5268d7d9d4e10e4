"""The results of the depth study, as the report, a record and `verify` see them."""

from functools import cached_property

import numpy as np

from everylabel.studies.flickr.depth import FITTED_VARIANTS
from everylabel.studies.flickr.findings import flickr_findings, flickr_opening
from everylabel.studies.flickr.results import Depths
from everylabel.studies.flickr.settings import RESULT_FILES
from everylabel.studies.flickr.tables import flickr_tables
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.part import Check, Part, Verification, agree

_TOLERANCE = 1e-5


class FlickrPart(Part):
    key, heading = "flickr", "Flickr"
    order = ("figure4", "flickr")
    figure_titles = {"figure4": "Figure 4: the depth of Flickr's text in WordNet"}

    has_flickr: bool = False

    @cached_property
    def depths(self) -> Depths:
        return Depths(self.folder / "flickr")

    def is_present(self) -> bool:
        return self.has_flickr

    def lacking(self) -> list[str]:
        return [self.key] if self.settings and not self.has_flickr else []

    def credits(self) -> list[str]:
        credit = self.settings.get("credit")
        return [f"Flickr text, of which only counts are kept: {credit}."] if credit else []

    def evidence_files(self) -> list[str]:
        return [f"flickr/{name}" for name in RESULT_FILES]

    def tables(self) -> dict[str, Table]:
        return flickr_tables(self.depths)

    def findings(self) -> list[Findings]:
        return [flickr_findings(self.depths)]

    def results(self) -> list[Result]:
        return [flickr_opening(self.depths)]

    def checks(self) -> list[Check]:
        return [self.check_counts, self.check_fits]

    def check_counts(self, result: Verification) -> None:
        depths, records = self.depths, self.depths.origin.records
        for own in depths.sheet("counts").itertuples():
            images, place = depths.histogram(own.field, own.variant), f"{own.field}, {own.variant}"
            if (total := images.sum()) != own.with_noun:
                result.differences.append(
                    f"flickr/histograms.csv, {place}: {total} images; counts.csv has {own.with_noun}."
                )
            if not own.with_noun <= own.with_text <= own.with_field <= records:
                result.differences.append(f"flickr/counts.csv, {place}: the counts do not fit into {records} records.")
            summed = depths.group_histograms(own.field, own.variant).sum(axis=0)
            if own.variant in FITTED_VARIANTS and not np.array_equal(summed, images):
                result.differences.append(f"flickr/histograms.csv, {place}: not the sum of its rows in groups.csv.")

    def check_fits(self, result: Verification) -> None:
        stored, histograms = self.depths.sheet("fits"), len(self.depths.sheet("counts"))
        again = self.depths.fit_fields(self.settings["resamples"], self.settings["seed"])
        result.done.append(
            f"Summed {histograms} Flickr histograms and made {len(again)} fits again, with their bootstrap intervals."
        )
        if stored.shape != again.shape:
            result.differences.append(f"flickr/fits.csv: its rows or columns are not those of the {len(again)} fits.")
            return
        result.differences += [
            f"flickr/fits.csv, line {row + 2}: {column} is {stored[column][row]}; the histograms give {value}."
            for (row, column), value in again.stack().items()
            if not agree(stored[column][row], value, _TOLERANCE)
        ]
