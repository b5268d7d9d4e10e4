"""Targets that run a variant of the study, in a folder of its own, through the study's rules."""

import os
import time
from collections.abc import Sequence

from everylabel.common.errors import InputError
from everylabel.studies.settings import BENCHMARKS, Study

VARIANTS = ("preflight", "one_percent")
_VARIABLE = "EVERYLABEL_VARIANT"


def current_variant(named: Sequence[str]) -> tuple[str, str]:
    """The target and when it was started; both empty for the study itself. `named` are those on the command line.

    A cluster job is not told the target, and learns it from its environment.
    """
    if named:
        os.environ[_VARIABLE] = f"{named[0]} {time.strftime('%Y%m%d-%H%M%S')}"
    target, _, stamp = os.getenv(_VARIABLE, "").partition(" ")
    return target, stamp


def with_one_percent_wrong(study: Study) -> Study:
    """Table IV with 1% of wrong labels, a run of which Brust et al. say only that it is "similar"."""
    changes = {"inaccuracy": [0.01], "tables": ["table4"]}
    datasets = {
        name: own.model_copy(update=changes) for name, own in study.datasets.items() if "table4" in own.shown_in()
    }
    if not datasets:
        raise InputError(f'The study "{study.name}" has no table4, which one_percent repeats with 1% of wrong labels.')
    description = f"Table IV of the study {study.name}, with 1% of wrong labels."
    only_those = {"datasets": datasets, **dict.fromkeys(BENCHMARKS)}
    if not any(own.noise.empirical for own in datasets.values()):
        only_those["flickr"] = None
    return study.model_copy(update={"name": f"{study.name}-one-percent", "description": description, **only_those})
