"""One cell of a study's noise grid, and its name in file paths."""

from __future__ import annotations

from math import isfinite
from typing import NamedTuple

from everylabel.common.messages import InputError, require_known

SIMULATED = ("easy", "familiar", "lookalike", "crowd")  # annotators whose labels depend on the image or its class
NEED_FEATURES = ("easy", "lookalike", "crowd")
WITH_LEVELS = ("geometric", "poisson", "relabel", *SIMULATED)
MODELS = ("geometric", "poisson", "relabel", "empirical", *SIMULATED, "none")
CROWD_SIZE = 30


class NoiseSetting(NamedTuple):
    noise: str
    level: float
    inaccuracy: float

    @property
    def name(self) -> str:
        """Such as poisson_2_inaccuracy_0.1. Not every file system takes the colon of a user's own model."""
        return f"{self.noise.replace(':', '-')}_{self.level:.12g}_inaccuracy_{self.inaccuracy:.12g}"

    @classmethod
    def parse(cls, name: str) -> NoiseSetting:
        noise, level, _, inaccuracy = name.rsplit("_", 3)
        return cls(noise.replace("-", ":"), float(level), float(inaccuracy))

    def belongs_in(self, table: str) -> bool:
        if table == "table4":
            return self.inaccuracy > 0
        return self.inaccuracy == 0 and (table != "table5" or self.noise in ("relabel", "none"))


def is_own_noise(model: str) -> bool:
    """Whether this is a user's `module:function`."""
    return ":" in model


def check_level(model: str, level: float) -> None:
    require_known(model, MODELS, "noise model")
    if model in ("geometric", "relabel", "lookalike") and not 0 <= level <= 1:
        raise InputError(f"a {model} level is a share between 0 and 1, such as 0.9, not {level:g}.")
    if model == "crowd" and not 1 <= level <= CROWD_SIZE:
        raise InputError(f"a crowd level is the mean number of votes per image, from 1 to {CROWD_SIZE}, not {level:g}.")
    if not (isfinite(level) and level >= 0):
        raise InputError(f"a {model} level must be 0 or more, not {level:g}.")
