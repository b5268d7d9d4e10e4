"""The options of `convert` and `export`, for the command line and for Python alike. A docstring is the help."""

from pathlib import Path

from pydantic import Field

from everylabel.counts import MOST_MINUTES
from everylabel.model.options import Options


class ConvertOptions(Options):
    hierarchy: Path | None = None
    """A checklist that says where the export's taxa belong."""
    question: str | None = None
    """The question whose answers are the labels, where several were asked."""
    fetch: bool = False
    """Download the images that are web addresses. Run it again to go on."""
    fetch_speed: float = Field(1, gt=0)
    """Multiply the limits of --fetch, which are 2 images and 1 MB a second, by this number."""


class ExportOptions(Options):
    format: str | None = None
    """camtrap-dp, camtrapr (a table of records), ecotaxa, ecotaxa-predictions, label-studio or megadetector (for
    Timelapse). By default, that which the survey was converted from."""
    best_leaf: bool = False
    """Write each image's likeliest precise class, however unsure the model is."""
    image_tag: str | None = None
    """The name of your Label Studio project's Image tag, which its flat exports lack."""
    minutes: float | None = Field(None, ge=0, le=MOST_MINUTES)
    """For camtrapr, the longest gap between the frames of one record. By default, that of the fit."""
