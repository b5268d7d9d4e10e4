"""The results of the depth study, as the report, a record and `verify` see them."""

from everylabel.studies.flickr.findings import flickr_findings, flickr_opening
from everylabel.studies.flickr.record import check_flickr, flickr_tables
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.part import Check, Part, Verification

_FILES = ("source.json", "counts.csv", "histograms.csv", "groups.csv", "malformed.csv", "fits.csv")


class FlickrPart(Part):
    heading = "Flickr"
    order = ("figure4", "flickr")
    figure_titles = {"figure4": "Figure 4: the depth of Flickr's text in WordNet"}

    def is_present(self) -> bool:
        return self.contents.has_flickr

    def evidence_files(self) -> list[str]:
        return [f"flickr/{name}" for name in _FILES]

    def tables(self) -> dict[str, Table]:
        return flickr_tables(self.folder)

    def findings(self) -> list[Findings]:
        return [flickr_findings(self.folder)]

    def results(self) -> list[Result]:
        return [flickr_opening(self.folder)]

    def checks(self) -> list[Check]:
        return [self.check_fits]

    def check_fits(self, result: Verification) -> None:
        differences, extent = check_flickr(self.folder)
        result.differences += differences
        result.done.append(extent)
