"""Trees that other programs keep as JSON: nested, or as a list of records."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

_NAME_KEYS = ("name", "labelname", "label", "value", "title", "text", "id")
_CHILDREN_KEYS = ("children", "subcategory", "subcategories", "childs", "items")
_WRAPPERS = ("categories", "results", "taxa", "items")


def as_records(value: Any, file_name: str) -> pd.DataFrame | None:
    """Flat records as the sheet that they would make, numbered from 1."""
    if isinstance(value, dict) and not _key(value, _NAME_KEYS):
        value = value.get(_key(value, _WRAPPERS))
    if not (value and isinstance(value, list)):
        return None
    if not all(isinstance(record, dict) and not _key(record, _CHILDREN_KEYS) for record in value):
        return None
    rows = [{key.lower(): str(cell).strip() for key, cell in row.items() if cell is not None} for row in value]
    return pd.DataFrame(rows, index=pd.RangeIndex(1, len(rows) + 1, name=file_name), dtype=object).fillna("")


def nested_paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The path to each node, from objects with a name and children, or from names mapped to what lies under them.

    Anything else is a ValueError.
    """
    if isinstance(value, list):
        for item in value:
            yield from nested_paths(item, above)
    elif not isinstance(value, dict):
        yield (*above, str(value).strip())
    elif (name := _key(value, _NAME_KEYS)) and not isinstance(value[name], dict | list):
        yield (path := (*above, str(value[name]).strip()))
        yield from nested_paths(value.get(_key(value, _CHILDREN_KEYS)) or [], path)
    elif not above and (wrapper := _key(value, (*_CHILDREN_KEYS, *_WRAPPERS))):
        yield from nested_paths(value[wrapper])
    else:
        for name, below in value.items():
            if not isinstance(below, dict | list | None):
                raise ValueError(name)
            yield (path := (*above, name.strip()))
            yield from nested_paths(below or [], path)


def _key(value: dict[str, Any], wanted: tuple[str, ...]) -> str:
    keys = {key.lower(): key for key in value}
    return next((keys[key] for key in wanted if key in keys), "")
