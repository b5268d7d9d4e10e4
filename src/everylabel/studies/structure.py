"""Refuses YAML that loads without complaint but cannot be meant: repeated keys, and aliases that loop or multiply."""

import argparse
import sys
from pathlib import Path

import yaml

from everylabel.common.messages import ERROR_PREFIX, InputError

MAX_VALUES = 100_000  # with every alias written out
MAX_DEPTH = 30


def check_structure(path: Path) -> None:
    """Looks at the file's nodes, in which an alias is still one reference. Faults of syntax are left to its reader."""
    sizes: dict[yaml.Node, int] = {}

    def refuse(node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{path.name}, line {node.start_mark.line + 1}: {cause}")

    def size(node: yaml.Node, outer: tuple[yaml.Node, ...]) -> int:
        if node in outer:
            raise refuse(node, "this value contains itself, through an alias (*name). Write it out instead.")
        if node not in sizes:
            if len(outer) > MAX_DEPTH:
                raise RecursionError
            inner = node.value if isinstance(node, yaml.SequenceNode) else []
            if isinstance(node, yaml.MappingNode):
                inner = [part for pair in node.value for part in pair]
                lines: dict[str, int] = {}
                for key in (own for own, _ in node.value if isinstance(own, yaml.ScalarNode)):
                    if key.value in lines:
                        raise refuse(key, f'the key "{key.value}" is on line {lines[key.value]} already. Keep one.')
                    lines[key.value] = key.start_mark.line + 1
            sizes[node] = 1 + sum(size(part, (*outer, node)) for part in inner)
            if sizes[node] > MAX_VALUES:
                raise refuse(node, f"with its aliases (*name) written out, this has over {MAX_VALUES:,} values.")
        return sizes[node]

    try:
        if root := yaml.compose(path.read_bytes(), Loader=yaml.SafeLoader):
            size(root, ())
    except RecursionError:
        raise InputError(f"{path.name} nests its values more than {MAX_DEPTH} deep, which no study does.") from None
    except yaml.YAMLError:
        pass


def check_command_line() -> None:
    """Ends the program with one line if a file after --configfile is refused."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, action="extend", default=[])
    try:
        for path in filter(Path.is_file, parser.parse_known_args()[0].configfile):
            check_structure(path)
    except InputError as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
