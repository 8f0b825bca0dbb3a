"""Parse equations. The text is untrusted: it is checked against an allow-list and never executed."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from learnfit_schemas.definitions import MAX_EQUATIONS_LENGTH
from learnfit_schemas.errors import DefinitionError

MAX_DEPTH = 60
MAX_LITERAL = 1e300

_STATEMENT_TYPES = (ast.Module, ast.Assign, ast.AugAssign, ast.If, ast.Expr, ast.Pass)
_VALUE_TYPES = (ast.Name, ast.Load, ast.Store, ast.Constant, ast.Call, ast.keyword)
_ARRAY_TYPES = (ast.Subscript, ast.Slice, ast.Tuple, ast.List)
_ARITHMETIC_TYPES = (ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UnaryOp, ast.USub, ast.UAdd)
_LOGIC_TYPES = (ast.BoolOp, ast.And, ast.Or, ast.Not, ast.IfExp)
_COMPARISON_TYPES = (ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ALLOWED_TYPES = (
    _STATEMENT_TYPES + _VALUE_TYPES + _ARRAY_TYPES + _ARITHMETIC_TYPES + _LOGIC_TYPES + _COMPARISON_TYPES
)
_LOOP_HINT = "There are no loops: operations apply to whole arrays."
_HINTS: dict[type[ast.AST], str] = {
    ast.BitXor: "Write powers with **.",
    ast.BitAnd: "Write `and`.",
    ast.BitOr: "Write `or`.",
    ast.Attribute: "Write functions by their bare names, as in exp(x).",
    ast.For: _LOOP_HINT,
    ast.While: _LOOP_HINT,
    ast.ListComp: _LOOP_HINT,
    ast.GeneratorExp: _LOOP_HINT,
}


def make_definition_error(text: str, line: int | None, message: str) -> DefinitionError:
    """Return an error that quotes `line` of `text`, counted from 1, if there is such a line."""
    lines = re.split(r"\r\n?|\n", text)
    if line is None or not 1 <= line <= len(lines):
        return DefinitionError(message)
    return DefinitionError(f"line {line}, `{lines[line - 1].strip()[:120]}`: {message}", line=line)


@contextmanager
def locate_definition_error(text: str, line: int | None, spec_path: str) -> Iterator[None]:
    """Attach `line` of `text` and `spec_path` to a `DefinitionError` that has no location yet."""
    try:
        yield
    except DefinitionError as error:
        has_location = error.line or error.place
        located_error = error if has_location else make_definition_error(text, line, error.message)
        located_error.place = located_error.place or spec_path
        raise located_error from None


@lru_cache(maxsize=512)
def parse_statements(text: str) -> list[ast.stmt]:
    """Parse `text` and check it against the allow-list. The trees are cached, so do not modify them."""
    if len(text) > MAX_EQUATIONS_LENGTH:
        raise DefinitionError(
            f"The equations are longer than the limit of {MAX_EQUATIONS_LENGTH} characters."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except SyntaxError as error:
        raise make_definition_error(text, error.lineno, f"{error.msg[:1].upper()}{error.msg[1:]}.") from None
    except RecursionError, MemoryError, ValueError:
        raise DefinitionError("The equations are nested too deeply, or are not text.") from None
    stack: list[tuple[ast.AST, int, int]] = [(tree, 1, 0)]
    while stack:
        node, line, depth = stack.pop()
        line = getattr(node, "lineno", line)
        if message := _find_syntax_error(node, depth):
            raise make_definition_error(text, line, message)
        stack += [(child, line, depth + 1) for child in reversed(list(ast.iter_child_nodes(node)))]
    return tree.body


def _find_syntax_error(node: ast.AST, depth: int) -> str | None:
    """Return why `node` is not allowed at nesting `depth`, or None if it is."""
    if depth > MAX_DEPTH:
        return f"The expression is nested more than {MAX_DEPTH} levels deep. Split it over several lines."
    if not isinstance(node, _ALLOWED_TYPES):
        hint = _HINTS.get(type(node), "")
        return f"{type(node).__name__} is not part of the model language. {hint}".strip()
    if isinstance(node, ast.Constant):
        is_finite_number = isinstance(node.value, int | float) and abs(node.value) < MAX_LITERAL
        if not is_finite_number:
            return "Only finite numbers can be written as values."
    if isinstance(node, ast.Call) and not isinstance(node.func, ast.Name):
        return "Only a function can be called. To multiply, write *."
    return None


def parse_expression(text: str) -> ast.expr:
    """Parse `text`, which must be a single expression."""
    match parse_statements(text.strip()):
        case [ast.Expr(value=expression)]:
            return expression
    raise make_definition_error(text.strip(), 1, "Expected a single expression.")


def find_names(*trees: ast.AST) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


@lru_cache(maxsize=512)
def find_calls(text: str) -> list[tuple[str, ast.Call]]:
    """Return (function name, call) for each call in `text`."""
    nodes = [node for tree in parse_statements(text) for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [(node.func.id, node) for node in nodes if isinstance(node.func, ast.Name)]
