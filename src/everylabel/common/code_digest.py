"""A digest of the code that a step runs, so that editing it reruns that step and no other.

The script counts whole, as do the modules that it loads by name and all of a user's. Of the library's other modules, a
definition counts only if counted code names it, so adding a function changes no digest. Where that is in doubt, it
counts: a statement that defines nothing, a definition with an unknown decorator, and every method of a class with a
base, since a framework may call those. A bundled file counts with the code that names it.

It leaves out what cannot change a result: comments, layout, docstrings, signatures' types, messages, and where a module
lies.
"""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

from everylabel.common.files import file_digest
from everylabel.common.own_code import own_source
from everylabel.common.resources import bundled

_PACKAGE = Path(__file__).resolve().parents[1]
_PLUMBING = tuple(f"common.{name}" for name in ("files", "messages", "resources", "steps"))
# These only wrap a definition. Others may register it, so that it runs without being named.
_WRAPPERS = {"cache", "lru_cache", "property", "cached_property", "classmethod", "contextmanager", "dataclass"}
_WHOLE, _ON_IMPORT = "*", ""  # in place of a name: all of a module, and only its statements that define nothing
_ANY_OBJECT = ""  # in place of a module: the name is an attribute's

_Name = tuple[str, str]  # a module, and a name in it


@dataclass(frozen=True, eq=False)
class _Piece:
    """A statement of a module, a method, or a whole module."""

    module: str
    line: int
    text: str
    mentions: set[_Name]
    needs: set[_Name]  # it counts only once these are mentioned: its own name, and a method also its class


@cache
def code_digest(script: Path, *modules: str, without: tuple[str, ...] = ()) -> str:
    """`modules` are those that the step imports by name: the library's as "methods.chillax", a user's as "mine:Name".

    The library's modules in `without` are neither counted nor followed.
    """
    texts: dict[str, str] = defaultdict(str)
    pieces = _counted(_read(script, "__main__", is_whole=True), modules, without)
    for piece in sorted(pieces, key=lambda piece: (piece.line, piece.text)):
        texts[piece.module] += piece.text
    return hashlib.sha256("\0".join(sorted(filter(None, texts.values()))).encode()).hexdigest()[:20]


def own_files(*uses: str) -> dict[str, Path]:
    """The user's modules behind these names such as "mine:Name", with those that they import, by relative path."""
    modules = {piece.module for piece in _counted([], uses, ()) if not _is_ours(piece.module)}
    paths = {module: path for module in sorted(modules) if (path := own_source(module))}
    return {
        module.replace(".", "/") + ("/__init__.py" if path.stem == "__init__" else ".py"): path
        for module, path in paths.items()
    }


def _counted(start: list[_Piece], modules: tuple[str, ...], without: tuple[str, ...]) -> Iterator[_Piece]:
    """The pieces that `start` and `modules` lead to, through the names that they mention."""
    own = [name.partition(":")[0] for name in modules if ":" in name]
    ignored, packages = {f"everylabel.{name}" for name in _PLUMBING + without}, {name.split(".")[0] for name in own}
    named = [*own, *(f"everylabel.{name}" for name in modules if ":" not in name)]
    opened: set[tuple[str, bool]] = set()

    def newly_read(module: str, name: str) -> list[_Piece]:
        if module in ("__main__", _ANY_OBJECT) or not (path := _source(module, *packages)):
            return []
        if path.stem == "__init__" and name.isidentifier() and _source(f"{module}.{name}", *packages):
            return newly_read(f"{module}.{name}", _WHOLE)
        is_whole = name == _WHOLE or not _is_ours(module)
        if module in ignored or (module, is_whole) in opened:
            return []
        opened.add((module, is_whole))
        return _read(path, module, is_whole=is_whole)

    mentioned: set[_Name] = set()
    waiting = start + [piece for module in named for piece in newly_read(module, _WHOLE)]
    while reached := {piece for piece in waiting if piece.needs <= mentioned}:
        yield from reached
        new = {name for piece in reached for name in piece.mentions} - mentioned
        mentioned |= new
        waiting = [piece for piece in waiting if piece not in reached]
        waiting += [piece for module, name in new for piece in newly_read(module, name)]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "everylabel"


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
def _read(path: Path, module: str, *, is_whole: bool) -> list[_Piece]:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # the step itself will say where
        return [_Piece(module, 0, path.read_text(encoding="utf-8", errors="replace"), set(), set())]
    is_package = path.stem == "__init__"
    reader = _Reader(module, module if is_package else module.rpartition(".")[0])
    if is_whole:
        return [reader.piece(tree)]
    return [piece for statement in tree.body for piece in reader.pieces(statement, is_package)]


@dataclass(frozen=True)
class _Reader:
    module: str
    package: str

    def pieces(self, node: ast.stmt, is_package: bool) -> Iterator[_Piece]:
        """Those of one statement at the top of a module."""
        if isinstance(node, ast.If) and _is_for_typing(node) and is_package:  # how a package lists its lazy exports
            yield from (piece for own in node.body for piece in self.pieces(own, is_package) if piece.needs)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for bound, (source, name) in self._imports(node):
                text = "" if _is_ours(source) else f"{bound} = {source}.{name}\n"
                yield _Piece(self.module, 0, text, {(source, name)}, {(self.module, bound)})
                yield _Piece(self.module, 0, "", {(source, _ON_IMPORT)}, set())
        elif isinstance(node, ast.ClassDef) and _is_plain(node) and not node.bases:
            methods = [own for own in node.body if isinstance(own, ast.FunctionDef) and _is_plain(own)]
            node.body = [own for own in node.body if own not in methods]
            yield self.piece(node, (self.module, node.name))
            yield from (self.piece(own, (self.module, node.name), (_ANY_OBJECT, own.name)) for own in methods)
        elif isinstance(node, ast.ClassDef | ast.FunctionDef) and (_is_plain(node) or node.name == "__getattr__"):
            yield self.piece(node, (self.module, node.name))
        elif names := _assigned(node):
            yield from (self.piece(node, (self.module, name)) for name in names)
        elif not _is_inert(node):
            yield self.piece(node)

    def piece(self, node: ast.AST, *needs: _Name) -> _Piece:
        mentions, files = set(self._strip(node)), []
        for own in ast.walk(node):
            match own:
                case ast.Name(name):  # in a class's body, it may be a method's
                    owners = (self.module, _ANY_OBJECT) if isinstance(node, ast.ClassDef) else (self.module,)
                    mentions |= {(owner, name) for owner in owners}
                case ast.Attribute(attr=name) | ast.Constant(str(name)):  # text may be for getattr
                    mentions.add((_ANY_OBJECT, name))
                case ast.Call(ast.Name("bundled"), [ast.Constant(str(name))]) if bundled(name).is_file():
                    files.append(file_digest(bundled(name)))
                    template = bundled(name).read_text(encoding="utf-8") if name.endswith(".jinja") else ""
                    mentions |= {(_ANY_OBJECT, attribute) for attribute in re.findall(r"\.(\w+)", template)}
        text = "\n".join([ast.unparse(node), *files, ""])
        return _Piece(self.module, getattr(node, "lineno", 0), text, mentions, set(needs))

    def _imports(self, node: ast.Import | ast.ImportFrom) -> list[tuple[str, _Name]]:
        """Each name that the statement binds, with what it stands for."""
        if isinstance(node, ast.Import):
            return [(alias.asname or alias.name.partition(".")[0], (alias.name, _WHOLE)) for alias in node.names]
        if node.level and not self.package:
            return []
        source = resolve_name("." * node.level + (node.module or ""), self.package)
        return [(alias.asname or alias.name, (source, alias.name)) for alias in node.names]

    def _strip(self, node: ast.AST) -> Iterator[_Name]:
        """Takes what cannot change a result out of the statements under `node`, and yields their imports.

        It also yields the types of arguments, since code that does not count may have made those objects.
        """
        if isinstance(node, ast.FunctionDef):
            yield from ((self.module, own.id) for own in ast.walk(node.args) if isinstance(own, ast.Name))
            node.returns = None
            for argument in (own for own in ast.walk(node.args) if isinstance(own, ast.arg)):
                argument.annotation = None
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc = node.exc.func
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (source for _, source in self._imports(node))
        for name in ("body", "orelse", "handlers", "finalbody", "cases"):
            for child in (block := getattr(node, name, [])):
                yield from () if _is_for_typing(child) else self._strip(child)
            block[:] = [child for child in block if not _is_inert(child)]


def _is_plain(node: ast.ClassDef | ast.FunctionDef) -> bool:
    """Whether it runs only where it is named."""
    decorators = {ast.unparse(own).partition("(")[0] for own in node.decorator_list}
    return decorators <= _WRAPPERS and not node.name.startswith("__")


def _assigned(node: ast.stmt) -> list[str]:
    """The names that a statement sets, if it sets nothing else."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    parts = [part for target in targets for part in (target.elts if isinstance(target, ast.Tuple) else [target])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def _is_for_typing(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def _is_inert(node: ast.AST) -> bool:
    if isinstance(node, ast.ImportFrom):  # what it brings counts by its contents
        return (node.module or "").split(".")[0] in ("everylabel", "typing", "__future__")
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func) in ("log.debug", "log.info", "log.warning")
    return _is_for_typing(node) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
