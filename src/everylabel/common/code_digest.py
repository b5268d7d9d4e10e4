"""A digest of the code that a step runs, so that editing it reruns that step and no other.

It covers the script and every module that this imports, at the top or in a function, directly or not. It leaves out
what cannot change a result: comments, layout, docstrings, signatures' types, messages, and where a module lies.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from everylabel.common.own_code import own_source

_PACKAGE = Path(__file__).resolve().parents[1]
_PLUMBING = {
    f"everylabel.common.{name}" for name in ("errors", "files", "log", "progress", "resources", "steps", "version")
}


class _Import(NamedTuple):
    module: str
    name: str = ""  # empty for all of the module
    is_run: bool = True  # False under TYPE_CHECKING


@cache
def code_digest(script: Path, *modules: str, without: tuple[str, ...] = ()) -> str:
    """`modules` are those that the step imports by name: the library's as "methods.chillax", a user's as "mine:Name".

    The library's modules in `without` are neither counted nor followed.
    """
    of_script, imports = _read(script, "")
    texts = {of_script, *(text for _, _, text in _counted(imports, modules, without))}
    return hashlib.sha256("\0".join(sorted(texts)).encode()).hexdigest()[:20]


def own_files(*uses: str) -> dict[str, Path]:
    """The user's modules behind these names such as "mine:Name", with those that they import, by relative path."""
    files = {}
    for module, path, _ in _counted([], uses, ()):
        if not path.is_relative_to(_PACKAGE):
            files[module.replace(".", "/") + ("/__init__.py" if path.stem == "__init__" else ".py")] = path
    return dict(sorted(files.items()))


def _counted(
    imports: list[_Import], modules: tuple[str, ...], without: tuple[str, ...]
) -> Iterator[tuple[str, Path, str]]:
    """Each module that these lead to, with its file and what counts of that."""
    own = [name.partition(":")[0] for name in modules if ":" in name]
    pending = [*imports, *map(_Import, own), *(_Import(f"everylabel.{name}") for name in modules if ":" not in name)]
    ignored, packages = _PLUMBING | {f"everylabel.{name}" for name in without}, {name.split(".")[0] for name in own}
    seen = set()
    while pending:
        if (wanted := pending.pop()) in seen or not wanted.is_run:
            continue
        seen.add(wanted)
        module, name, _ = wanted
        if name and _source(f"{module}.{name}", *packages):
            pending.append(_Import(f"{module}.{name}"))
        elif path := _source(module, *packages):
            text, imports = _read(path, module if path.stem == "__init__" else module.rpartition(".")[0])
            passed_on = [_Import(own.module, name) for own in imports if name and own.name == name]
            if path.stem == "__init__" and passed_on and module.startswith("everylabel"):
                pending += passed_on  # the package's other exports do not matter
            elif module not in ignored:
                yield module, path, text
                pending += imports


@cache
def _source(module: str, *own_packages: str) -> Path | None:
    """The file of a module of the library or the user. Other packages are the environment's matter."""
    first, *inner = module.split(".")
    if first == "everylabel":
        place = _PACKAGE.joinpath(*inner)
        return next((path for path in (place / "__init__.py", place.with_suffix(".py")) if path.is_file()), None)
    is_own = own_packages and (first in own_packages or PathFinder.find_spec(first, [str(Path.cwd())]))
    return path if is_own and (path := own_source(module)) and path.suffix == ".py" else None


@cache
def _read(path: Path, package: str) -> tuple[str, list[_Import]]:
    """What counts of a file, and what it imports."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # the step itself will say where
        return path.read_text(encoding="utf-8", errors="replace"), []
    imports = list(_strip(tree, package, is_run=True))
    return ast.unparse(tree), imports


def _strip(node: ast.AST, package: str, *, is_run: bool) -> Iterator[_Import]:
    """Takes what cannot change a result out of the statements under `node`, and yields their imports."""
    if isinstance(node, ast.FunctionDef):
        node.returns = None
        for argument in (own for own in ast.walk(node.args) if isinstance(own, ast.arg)):
            argument.annotation = None
    elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        node.exc = node.exc.func
    elif isinstance(node, ast.Import):
        yield from (_Import(alias.name, "", is_run) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (_Import(module, alias.name.strip("*"), is_run) for alias in node.names)
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in (block := getattr(node, field, [])):
            yield from _strip(child, package, is_run=is_run and not _is_for_typing(child))
        block[:] = [child for child in block if not _is_inert(child)]


def _is_for_typing(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def _is_inert(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):  # what it brings counts by its contents
        return (node.module or "").split(".")[0] in ("everylabel", "typing", "__future__")
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func) in ("log.debug", "log.info", "log.warning")
    return _is_for_typing(node) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
