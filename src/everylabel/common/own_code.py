"""A user's own code, which a study names as `module:name`. Only `load_own` runs any of it."""

import inspect
import re
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from everylabel.common.messages import InputError, suggest

OWN_NAME = re.compile(r"\w+(\.\w+)*:\w+")


def own_source(use: str) -> Path | None:
    """The module's file, looked for in the working folder and then among the installed packages."""
    first, *inner = use.partition(":")[0].split(".")
    spec = PathFinder.find_spec(first, [str(Path.cwd())]) or find_spec(first)
    for name in inner:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def why_not_found(use: str, needed_by: str) -> str:
    """A message on a missing module. It is empty if that is there, or if `use` names something that is shipped."""
    if ":" not in use or own_source(use):
        return ""
    return f"{needed_by} needs the module {use.partition(':')[0]}. Put it into {Path.cwd()}, or install it."


def load_own(use: str, kind: str, is_of_kind: Callable[[Any], bool]) -> Any:
    """`kind` words what `is_of_kind` accepts."""
    sys.path.insert(0, str(Path.cwd()))
    module, name = use.split(":")
    offered = {key: value for key, value in vars(import_module(module)).items() if is_of_kind(value)}
    if name not in offered:
        raise InputError(f'{module} has no {kind} "{name}".{suggest(name, offered)}')
    return offered[name]


def require_signature(function: Callable[..., Any], demand: str, /, *arguments: Any, **options: Any) -> None:
    """Refuses a user's function that cannot be called with these arguments. `demand` says what it must take."""
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"{demand}: {error}.") from None
