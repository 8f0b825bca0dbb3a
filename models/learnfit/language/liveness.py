"""Find the statements of a trial on which an observation depends."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence

from learnfit.language.syntax import find_names, parse_statements
from learnfit_schemas.definitions import Definition

# The value of each column that the data lack: its default, or None if it is missing on every trial.
type AbsentColumns = Mapping[str, float | None]
type Assignment = ast.Assign | ast.AugAssign


def find_live_statements(
    definition: Definition, absent_columns: AbsentColumns = frozendict()
) -> list[ast.stmt]:
    """Return the trial of `definition` without the statements that cannot affect any observation.

    Those are assignments that only the table `latents` reads, and what `absent_columns` make unreachable.
    """
    statements = _remove_unreachable(parse_statements(definition.trial), definition.state, absent_columns)
    # A state that one trial reads is live at the end of the trial before it, so iterate to a fixed point.
    live_states: set[str] = set()
    while True:
        live_statements, live_names = _remove_unread(statements, live_states, definition.state)
        if live_names & definition.state.keys() == live_states:
            return live_statements
        live_states = live_names & definition.state.keys()


def iterate_assignments(statements: Sequence[ast.stmt]) -> Iterator[Assignment]:
    """Yield the assignments in `statements` and in their branches, in the order of the text."""
    for statement in statements:
        if isinstance(statement, ast.If):
            yield from iterate_assignments([*statement.body, *statement.orelse])
        elif isinstance(statement, ast.Assign | ast.AugAssign):
            yield statement


def get_assigned_name(assignment: Assignment) -> str:
    """Return the variable that `assignment` changes: `Q` for `Q[pair, choice] += step`."""
    target = assignment.targets[0] if isinstance(assignment, ast.Assign) else assignment.target
    while isinstance(target, ast.Subscript):
        target = target.value
    return ast.unparse(target)


def _remove_unreachable(
    statements: Sequence[ast.stmt], state_names: Collection[str], absent_columns: AbsentColumns
) -> list[ast.stmt]:
    reachable: list[ast.stmt] = []
    for statement in statements:
        if isinstance(statement, ast.If):
            body = _remove_unreachable(statement.body, state_names, absent_columns)
            orelse = _remove_unreachable(statement.orelse, state_names, absent_columns)
            condition = _evaluate_condition(statement.test, absent_columns)
            if condition is None:
                reachable.append(ast.If(statement.test, body, orelse))
            else:
                reachable += body if condition else orelse
        # A state keeps its value where the new one is missing.
        elif not (
            isinstance(statement, ast.Assign | ast.AugAssign)
            and get_assigned_name(statement) in state_names
            and _is_always_missing(statement.value, absent_columns)
        ):
            reachable.append(statement)
    return reachable


def _evaluate_condition(test: ast.expr, absent_columns: AbsentColumns) -> bool | None:
    """Return the value of `test` if `absent_columns` determine it, and None otherwise."""
    match test:
        case ast.Call(func=ast.Name(id="missing"), args=[ast.Name(id=name)]) if name in absent_columns:
            return absent_columns[name] is None
        case ast.Name(id=name) if absent_columns.get(name) is not None:
            return bool(absent_columns[name])
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            value = _evaluate_condition(operand, absent_columns)
            return None if value is None else not value
        case ast.BoolOp(op=op, values=operands):
            deciding_value = isinstance(op, ast.Or)
            if any(_evaluate_condition(operand, absent_columns) is deciding_value for operand in operands):
                return deciding_value
    return None


def _is_always_missing(value: ast.expr, absent_columns: AbsentColumns) -> bool:
    """Return whether `value` reads a column that is always missing, and has no condition that avoids it."""
    names = find_names(value)
    has_condition = bool(names & {"missing", "where"}) or any(
        isinstance(node, ast.IfExp | ast.BoolOp) for node in ast.walk(value)
    )
    return not has_condition and any(absent_columns.get(name, 0) is None for name in names)


def _remove_unread(
    statements: Sequence[ast.stmt], names_read_later: set[str], state_names: Collection[str]
) -> tuple[list[ast.stmt], set[str]]:
    """Return the live ones of `statements`, and the names that are live before the first of them."""
    live_statements: list[ast.stmt] = []
    live_names = names_read_later
    for statement in reversed(statements):
        match statement:
            case ast.If(test=test):
                body, body_names = _remove_unread(statement.body, live_names, state_names)
                orelse, else_names = _remove_unread(statement.orelse, live_names, state_names)
                if body or orelse:
                    live_statements.append(ast.If(test, body, orelse))
                    live_names = body_names | else_names | find_names(test)
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name not in state_names:
                if name in live_names:
                    live_statements.append(statement)
                    live_names = (live_names - {name}) | find_names(value)
            case ast.Assign() | ast.AugAssign():
                # Part or all of the old value may remain, so the variable stays live.
                if get_assigned_name(statement) in live_names:
                    live_statements.append(statement)
                    live_names = live_names | find_names(statement)
            case ast.Expr():
                live_statements.append(statement)
                live_names = live_names | find_names(statement)
    return live_statements[::-1], live_names
