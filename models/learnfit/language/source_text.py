"""Write parsed equations back as text, as their author spelt them."""

import ast
import re
from collections.abc import Mapping, Sequence

INDENT = "    "


def format_statements(text: str, statements: Sequence[ast.stmt]) -> list[str]:
    """Return the lines of `statements`, which were parsed from `text`, as written but without comments."""
    lines = []
    for statement in statements:
        if not isinstance(statement, ast.If):
            lines.append(format_source(text, statement))
            continue
        lines.append(f"if {format_source(text, statement.test)}:")
        lines += [INDENT + line for line in format_statements(text, statement.body) or ["pass"]]
        else_lines = format_statements(text, statement.orelse)
        match statement.orelse:
            case [ast.If()]:
                lines += [f"el{else_lines[0]}", *else_lines[1:]]
            case [_, *_]:
                lines += ["else:", *(INDENT + line for line in else_lines)]
    return lines


def format_source(text: str, node: ast.stmt | ast.expr) -> str:
    """Return `node` on one line, with the spacing of `text` unless it spans several lines there."""
    source = ast.get_source_segment(text, node) if node.lineno == node.end_lineno else None
    return source or ast.unparse(node)


def rename_variables(text: str, new_names: Mapping[str, str]) -> str:
    return re.sub(r"\b[A-Za-z_]\w*", lambda match: new_names.get(match[0], match[0]), text)
