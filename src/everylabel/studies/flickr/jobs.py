"""What the steps of the depth study ask for."""

from pathlib import Path
from typing import Any

from everylabel.studies.flickr.settings import RESULT_FILES
from everylabel.studies.plan import Plan


class FlickrJobs:
    def __init__(self, plan: Plan):
        self.plan, self.settings, self.folder = plan, plan.study.flickr, f"{plan.out}/flickr"
        self.source = self.settings.source if self.settings else None
        self.counts = [f"{self.folder}/{name}" for name in ("source.json", "counts.csv", "histograms.csv")]
        paths = [file.path for file in self.settings.inputs(self.plan.cache)] if self.settings else []
        has_rule = self.source == "api" or (self.settings and self.settings.download)
        # A dry run also plans for files that are not there, and that no rule makes.
        self.texts = [path for path in paths if has_rule or Path(path).exists()]
        self.crawl = self.texts if self.source == "api" and not self.plan.flickr_missing else []

    def results(self) -> list[str]:
        return self.target() if self.settings and (self.plan.is_dry_run() or not self.plan.flickr_missing) else []

    def target(self) -> list[str]:
        files = [f"{self.folder}/{name}" for name in RESULT_FILES]
        files += self.plan.table("flickr_fits") + self.plan.table("flickr_variants") + self.plan.figure("figure4")
        absent = "" if self.settings else "figure4, because it has no `flickr` section."
        return self.plan.target(files, absent=absent, missing=[self.plan.flickr_missing])

    def contents(self) -> dict[str, Any]:
        return {"has_flickr": bool(self.settings) and not self.plan.flickr_missing}
