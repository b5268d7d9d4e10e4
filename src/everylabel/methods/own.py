"""The methods of a study: shipped ones by name, and the user's own as `module:Class`.

`create_method` knows only the shipped ones, so that a stored model cannot name code to run.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from everylabel.common.messages import InputError, suggest
from everylabel.common.own_code import load_own, own_source, require_signature
from everylabel.common.settings import with_numbers
from everylabel.methods import METHODS, check_method, create_method, refuse_several_values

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
    require_signature(own, f"The method {name} must take a hierarchy and then its options", tree, **options)
    return own(tree, **options)


def check_own_options(use: str, options: Mapping[str, Any]) -> None:
    """Checks the options of a user's method from its source, since importing it would bring torch into every dry run.

    What the module's own text does not settle, such as a constructor from elsewhere, is left to the first job.
    """
    source = own_source(use)
    if not (options and source and source.suffix == ".py"):
        return
    try:
        classes = {node.name: node for node in ast.parse(source.read_bytes()).body if isinstance(node, ast.ClassDef)}
    except SyntaxError:  # the job will say where
        return
    name = use.partition(":")[2]
    while definition := classes.pop(name, None):
        for node in definition.body:
            if isinstance(node, ast.FunctionDef) and node.name == "__init__":
                _check_against(node.args, use, options)
                return
        if len(definition.bases) != 1 or definition.decorator_list:
            return
        name = ast.unparse(definition.bases[0])
    for shipped, entry in METHODS.items():
        if entry.class_name == name != use.partition(":")[2]:
            check_method(shipped, options)


def _check_against(arguments: ast.arguments, use: str, options: Mapping[str, Any]) -> None:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    parameters = list(zip([*positional, *arguments.kwonlyargs], defaults, strict=True))[2:]  # after self and the tree
    is_number = {parameter.arg: _is_number(parameter, default) for parameter, default in parameters}
    for option, value in options.items():
        if option not in is_number and not arguments.kwarg:
            raise InputError(f'{use} has no option "{option}".{suggest(option, is_number)}')
        if is_number.get(option):
            refuse_several_values(use, option, value)


def _is_number(parameter: ast.arg, default: ast.expr | None) -> bool:
    if parameter.annotation:
        return ast.unparse(parameter.annotation) in ("int", "float")
    return default is not None and isinstance(with_numbers(ast.unparse(default)), int | float)
