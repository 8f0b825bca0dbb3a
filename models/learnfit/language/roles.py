"""The defaults, inheritance and validation of a task's column roles."""

from collections.abc import Collection, Iterator

from learnfit.language.consequence_analysis import analyse_consequences
from learnfit.language.observe_statement import find_response_distributions
from learnfit.language.role_inference import infer_equation_roles
from learnfit.language.syntax import locate_definition_error
from learnfit_schemas.definitions import Definition, Task
from learnfit_schemas.errors import InputError, format_unknown_name_message
from learnfit_schemas.roles import ColumnRoles

# The column kinds that each role accepts. The other roles name columns that the task need not declare.
_ACCEPTED_KINDS = {
    "stimulus": ("label", "option", "flag", "number"),
    "items": ("option", "label", "number"),
    "packed_items": ("number",),
    "predictors": ("option", "flag", "number"),
    "feedback": ("option", "flag", "number"),
    "response": ("option", "flag", "number"),
    "outcome": ("number", "flag"),
    "loss": ("number",),
    "forgone_outcome": ("number", "flag"),
    "start_state": ("option",),
}
# Roles that do not depend on the response, and are therefore the same in every simulation of it.
_INPUT_ROLES = ("stimulus", "items", "packed_items", "predictors", "feedback", "start_state")
# Roles that are stated, inherited and defaulted together, because the last two refer to the first.
_OUTCOME_ROLES = ("outcome", "loss", "forgone_outcome")


def infer_default_roles(task: Task, responses: Collection[str] = ()) -> ColumnRoles:
    """Return the roles that `task` has if it states none. Only this function infers a role from a name.

    The columns in `responses` are observed by a model, so they cannot be the outcome.
    """
    analysis = analyse_consequences(task)
    number_columns = {name for name, column in task.columns.items() if column.kind == "number"}
    outcome_candidates = [
        name
        for name in ("reward", "points", "outcome", "feedback", "gain", *analysis.consequences)
        if name in number_columns and name not in responses
    ]
    outcome = next(iter(outcome_candidates), None)
    forgone_columns = {payoff.column: payoff.forgone_column for payoff in analysis.payoffs.values()}
    return ColumnRoles.model_construct(
        stimulus=[
            name for name, column in task.columns.items() if column.kind == "label" or name == task.condition
        ],
        outcome=outcome,
        loss="loss" if outcome == "gain" and "loss" in outcome_candidates else None,
        forgone_outcome=forgone_columns.get(outcome) if outcome else None,
        start_state="state1" if task.transitions and "state1" in task.columns else None,
        correct_option=["correct_action", "correct_key", "correct_choice"],
        condition=["condition", "set_size", "stake"],
        response_time=["collection_time"],
    )


def apply_default_roles(task: Task, responses: Collection[str] = ()) -> ColumnRoles:
    """Return the roles of `task`, with the default of each role that it does not state.

    `responses` are the columns that a model observes. `Task.condition` is the last accepted condition.
    """
    stated_roles = task.roles
    if stated_roles.outcome in responses:
        stated_roles = stated_roles.model_copy(update=dict.fromkeys(_OUTCOME_ROLES))
    roles = _override_roles(infer_default_roles(task, responses), stated_roles)
    if roles.loss in responses:
        roles = roles.model_copy(update={"loss": None})
    if task.condition:
        roles = roles.model_copy(update={"condition": [*(roles.condition or ()), task.condition]})
    return roles


def merge_roles(task: Task, base_task: Task, definition: Definition) -> Task:
    """Return `task` with the roles of `base_task`, replaced by those that `definition` states or implies.

    `task` is the catalogue task `base_task` with the columns and consequences of `definition` added.
    """
    overrides = definition.roles
    with locate_definition_error(task.consequences or "", None, "consequences"):
        roles = _override_roles(_inherit_roles(task, base_task), overrides)
    condition = task.condition if overrides.condition is None else None
    merged_task = task.model_copy(update={"roles": roles, "condition": condition})
    validate_roles(merged_task, overrides)
    own_columns = [name for name, column in task.columns.items() if column != base_task.columns.get(name)]
    if not own_columns:
        return merged_task
    default_roles = apply_default_roles(merged_task, find_response_distributions(definition.trial))
    inferred_roles = infer_equation_roles(definition, merged_task, default_roles, own_columns)
    return merged_task.model_copy(update={"roles": _override_roles(roles, inferred_roles)})


def _override_roles(roles: ColumnRoles, overrides: ColumnRoles) -> ColumnRoles:
    changes = overrides.model_dump(exclude_none=True)
    if overrides.outcome:
        changes = dict.fromkeys(_OUTCOME_ROLES) | changes
    return roles.model_copy(update=changes)


def _inherit_roles(task: Task, base_task: Task) -> ColumnRoles:
    """Return the roles of `base_task` that apply to `task`.

    Where the added columns and consequences change the default of a role, the new default applies: an added
    label column is part of the stimulus, and a `reward` that is redeclared as a flag is no outcome.
    """
    base_defaults, defaults = infer_default_roles(base_task), infer_default_roles(task)
    # A model's responses are the columns that it observes.
    changes: dict[str, list[str] | None] = {"response": None}
    for role in (*_OUTCOME_ROLES, "start_state"):
        if getattr(defaults, role) != getattr(base_defaults, role):
            changes[role] = None
    if "outcome" in changes or "loss" in changes:
        changes |= dict.fromkeys(_OUTCOME_ROLES)
    if base_task.roles.stimulus is not None:
        base_labels, labels = base_defaults.stimulus or [], defaults.stimulus or []
        kept = [name for name in base_task.roles.stimulus if name in labels or name not in base_labels]
        changes["stimulus"] = kept + [name for name in labels if name not in (*base_labels, *kept)]
    return base_task.roles.model_copy(update=changes)


def validate_roles(task: Task, roles: ColumnRoles) -> None:
    """Raise an `InputError`, with a path under `roles`, if a role in `roles` does not fit `task`."""
    consequences = analyse_consequences(task).consequences
    for role, name, path in _iter_role_columns(roles):
        if name not in task.columns:
            raise InputError(format_unknown_name_message("column", name, task.columns), path)
        kind, accepted_kinds = task.columns[name].kind, _ACCEPTED_KINDS[role]
        if kind not in accepted_kinds:
            raise InputError(
                f"Column {name!r} is of kind {kind}, but the role `{role}` needs a column of kind "
                f"{' or '.join(accepted_kinds)}.",
                path,
            )
        if role in _INPUT_ROLES and name in (*consequences, *(roles.response or ())):
            raise InputError(
                f"Column {name!r} is a response or a consequence, but the role `{role}` needs a column that "
                "is known before the response, or does not depend on it.",
                path,
            )
        if role in _OUTCOME_ROLES:
            _validate_outcome_column(task, role, name)
    if roles.start_state and not task.transitions:
        raise InputError("The role `start_state` needs a task with `transitions`.", "roles.start_state")
    if roles.items:
        _validate_items(task, roles.items)


def _iter_role_columns(roles: ColumnRoles) -> Iterator[tuple[str, str, str]]:
    """Yield the role, the column name and the spec path of each task column that `roles` names."""
    for role in _ACCEPTED_KINDS:
        match getattr(roles, role):
            case str(name):
                yield role, name, f"roles.{role}"
            case list(names):
                for index, name in enumerate(names):
                    yield role, name, f"roles.{role}.{index}"


def _validate_outcome_column(task: Task, role: str, name: str) -> None:
    roles = apply_default_roles(task)
    if roles.outcome is None:
        raise InputError(f"The role `{role}` needs an outcome. State `roles.outcome`.", f"roles.{role}")
    for other_role in _OUTCOME_ROLES[: _OUTCOME_ROLES.index(role)]:
        if getattr(roles, other_role) == name:
            raise InputError(f"Column {name!r} already has the role `{other_role}`.", f"roles.{role}")


def _validate_items(task: Task, items: list[str]) -> None:
    path = "roles.items"
    if task.transitions:
        raise InputError("The role `items` is not supported in a task with `transitions`.", path)
    if len({task.columns[name].kind for name in items}) > 1:
        raise InputError(f"The item columns {items} must all be of the same kind.", path)
    if optional_columns := [name for name in items if task.columns[name].optional]:
        raise InputError(f"The item column {optional_columns[0]!r} must not be `optional`.", path)
    choice_candidates = [name for name in task.roles.response or task.columns if name not in items]
    if not any(task.columns[name].default_level_count == len(items) for name in choice_candidates):
        raise InputError(
            f"`items` lists {len(items)} columns, but no response has {len(items)} levels. List one column "
            "for each level of the choice.",
            path,
        )
