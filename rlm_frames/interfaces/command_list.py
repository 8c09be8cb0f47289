"""The commands of operations, listed from their source. Importing them would make `--help` slow."""

import ast
from collections.abc import Iterator
from importlib import resources

from rlm_frames.base.formatting import snake_case


def operation_commands() -> Iterator[tuple[str, str]]:
    """Yield the name and the first line of help of each operation that needs no model."""
    for file in resources.files("rlm_frames.operations").iterdir():
        for node in ast.parse(file.read_bytes()).body if file.name.endswith(".py") else ():
            if (
                isinstance(node, ast.ClassDef)
                and "Operation" in map(ast.unparse, node.bases)
                and "needs_model = True" not in ast.unparse(node)
            ):
                yield snake_case(node.name), (ast.get_docstring(node) or "").partition("\n")[0]
