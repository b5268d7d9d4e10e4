"""The methods of a study: shipped ones by name, and the user's own as `module:Class`.

`create_method` knows only the shipped ones, so that a stored model cannot name code to run.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from everylabel.common.errors import InputError
from everylabel.common.own_code import load_own
from everylabel.methods import create_method

if TYPE_CHECKING:
    from everylabel.hierarchy import Hierarchy
    from everylabel.methods.base import Method


def method_folder(name: str) -> str:
    """The name without a colon, which not every file system takes."""
    return name.replace(":", "-")


def method_in(folder: str) -> str:
    return folder.replace("-", ":")


def load_method(name: str, tree: Hierarchy, options: Mapping[str, Any]) -> Method:
    if ":" not in name:
        return create_method(name, tree, **options)
    from everylabel.methods.base import Method

    own = load_own(name, "subclass of Method", lambda value: isinstance(value, type) and issubclass(value, Method))
    if lacking := sorted(own.__abstractmethods__):
        raise InputError(f"The method {name} must define {' and '.join(lacking)}.")
    try:
        inspect.signature(own).bind(tree, **options)
    except TypeError as error:
        raise InputError(f"The method {name} must take a hierarchy and then its options: {error}.") from None
    return own(tree, **options)
