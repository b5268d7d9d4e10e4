"""Each species' records per 100 camera days, and their spread over the hours of the day."""

from typing import Any

import numpy as np

from everylabel.counts.records import Records

LEAST_DAYS = 1  # with less effort, a rate would say nothing


def rate_rows(records: Records) -> list[dict[str, Any]]:
    """The commonest species first."""
    rows = [
        {
            "name": species,
            "records": len(own),
            "confirmed": int(own.confirmed.sum()),
            "cameras": own.camera.nunique(),
            "rate": 100 * len(own) / records.days if records.days >= LEAST_DAYS else None,
            "hours": np.bincount(own.start.dt.hour, minlength=24).tolist(),
        }
        for species, own in records.table.groupby("species")
    ]
    return sorted(rows, key=lambda row: -row["records"])
