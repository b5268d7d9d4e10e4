"""The figures that Brust et al. published."""

from functools import cache

import pandas as pd

from everylabel.common.resources import bundled

NUMERALS = {"table2": "II", "table3": "III", "table4": "IV", "table5": "V"}
DATASET_TITLES = {"nabirds": "NABirds", "ilsvrc2012": "ILSVRC2012"}


@cache
def published_results() -> pd.DataFrame:
    """A row per table, method, setting and metric, with `mean` and, where the paper has it, `std`."""
    return pd.read_csv(bundled("published-results.csv"), dtype={"level": float, "inaccuracy": float})


def published_table(name: str) -> pd.DataFrame:
    results = published_results()
    return results[results.table == NUMERALS[name]]
