"""A user's images with their times, cameras, bursts and labels. `sources` finds its files, `reading` reads them."""

from everylabel.survey.table import Survey

__all__ = ["Survey"]
