"""What the steps of the depth study ask for."""

from pathlib import Path
from typing import Any

from everylabel.studies.data_jobs import DataJobs
from everylabel.studies.datasets.locate import download_path
from everylabel.studies.flickr.settings import RESULT_FILES, YFCC100M


class FlickrJobs:
    def __init__(self, data: DataJobs):
        """Adds its crawl or download to what `data` fetches."""
        self.layout, self.settings, self.cache = data.layout, data.study.flickr, data.plan.cache
        self.source = self.settings.source if self.settings else None
        self.folder = f"{self.layout.out}/flickr"
        self.counts = [f"{self.folder}/{name}" for name in ("source.json", "counts.csv", "histograms.csv")]
        self._downloads, self._missing = data.downloads, data.plan.section_missing("flickr")
        if self.source == "api" and not self._missing:
            data.also_fetched += self.text_files()
        download = str(download_path(self.cache, YFCC100M))
        if self.settings and self.settings.download and download in self._paths():
            data.downloads[download] = ("yfcc100m", YFCC100M)

    def text_files(self) -> list[str]:
        """A dry run also plans for files that are not there."""
        is_made = self.source == "api"
        return [path for path in self._paths() if is_made or path in self._downloads or Path(path).exists()]

    def results(self) -> list[str]:
        return self._files() if self.settings and self.layout.is_planned(self._missing) else []

    def target(self) -> list[str]:
        absent = "figure4, because it has no `flickr` section." * (not self.settings)
        return self.layout.target(self._files(), absent=absent, missing=[self._missing])

    def contents(self) -> dict[str, Any]:
        return {"has_flickr": bool(self.settings) and not self._missing}

    def _paths(self) -> list[str]:
        return [file.path for file in self.settings.inputs(self.cache)] if self.settings else []

    def _files(self) -> list[str]:
        records = [f"{self.folder}/{name}" for name in RESULT_FILES]
        tables = self.layout.table("flickr_fits") + self.layout.table("flickr_variants")
        return records + tables + self.layout.figure("figure4")
