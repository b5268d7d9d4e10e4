"""The files in results/<study>/flickr/. They hold counts, and no text of any photo."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.files import read_versioned
from everylabel.common.resources import bundled
from everylabel.studies.flickr.depth import FITTED_VARIANTS
from everylabel.studies.flickr.fits import MOST_BELOW, OTHER_LIMITS, Fit, compare
from everylabel.studies.flickr.settings import FIELDS
from everylabel.studies.presentation.wording import Sentences

FORMAT_VERSION = 2
_ESTIMATES = [name + end for name in (*Fit._fields, "lead") for end in ("", "_low", "_high")]
_FIT_COLUMNS = ["field", "variant", "most_below", "model", "images", *_ESTIMATES, "better", "resamples", "seed"]
MODEL_NAMES = {"geometric": "geometric", "poisson": "Poisson", "neither": "neither"}
SYMBOLS = {"geometric": "q", "poisson": "λ"}  # of each model's parameter
sentences = Sentences(bundled("sentences/flickr.jinja"), model=MODEL_NAMES.__getitem__)


@dataclass
class Origin:
    """What source.json says about the text."""

    source: str
    title: str
    credit: str
    data: str  # "paper", "proxy" or "invented"
    records: int  # that were analysed
    keep_one_in: int
    files: list[dict[str, Any]]  # name, records, videos, malformed
    dated: int
    days: list[str]  # those after 5% and 95% of the dated records; empty without dates

    @property
    def caption(self) -> str:
        return sentences("caption", self)


class Depths:
    """The files in `folder`, each of which is read once it is needed."""

    def __init__(self, folder: Path):
        self.origin = Origin(**read_versioned(folder / "source.json", FORMAT_VERSION))
        if len(self.origin.days) == 4:  # version 1 also had the first and the last
            self.origin.days = self.origin.days[1:3]
        self.sheet = cache(lambda name: pd.read_csv(folder / f"{name}.csv"))

    def histogram(self, field: str, variant: str) -> NDArray[np.int64]:
        """Images by depth."""
        return select(self.sheet("histograms"), field=field, variant=variant).sort_values("depth").images.to_numpy()

    def group_histograms(self, field: str, variant: str) -> NDArray[np.int64]:
        """Images by group and depth."""
        return select(self.sheet("groups"), field=field, variant=variant).filter(like="depth_").to_numpy(np.int64)

    def fits(self, most_below: float = MOST_BELOW, **wanted: Any) -> pd.DataFrame:
        return select(self.sheet("fits"), most_below=most_below, **wanted)

    def fit_fields(self, resamples: int, seed: int) -> pd.DataFrame:
        """The rows of fits.csv."""
        rows = [
            {"field": field, "variant": variant, "most_below": limit, **row, "resamples": resamples, "seed": seed}
            for field, variant, limit in product(FIELDS, FITTED_VARIANTS, (MOST_BELOW, *OTHER_LIMITS))
            for row in compare(self.group_histograms(field, variant), resamples, seed, limit)
        ]
        return pd.DataFrame(rows, columns=_FIT_COLUMNS).round(6)


def select(frame: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    return frame[np.logical_and.reduce([frame[column] == value for column, value in wanted.items()])]
