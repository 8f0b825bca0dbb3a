"""Infer the roles of a definition's own columns from how its equations use them."""

from collections.abc import Collection

from learnfit.language.column_usage import ColumnUsage, analyse_column_usage, find_consequence_inputs
from learnfit_schemas.definitions import Definition, Task
from learnfit_schemas.roles import ColumnRoles


def infer_equation_roles(
    definition: Definition, task: Task, roles: ColumnRoles, own_columns: Collection[str]
) -> ColumnRoles:
    """Return the roles that the equations of `definition` imply, except those that it states.

    `roles` are those of `task` with the defaults applied. Only `own_columns`, which the catalogue task does
    not declare, are given a role.
    """
    usage = analyse_column_usage(definition.trial, task, definition.state)
    consequence_inputs = find_consequence_inputs(task)
    inputs = [
        name
        for name in task.columns
        if name in own_columns and name not in usage.responses and name not in consequence_inputs
    ]
    choices = [
        name for name in usage.responses if name in task.columns and task.columns[name].default_level_count
    ]
    # These are read before any response is observed, so they cannot depend on it.
    early_inputs = [name for name in inputs if usage.preceding_responses.get(name) == []]
    inferred: dict[str, str | list[str] | None] = {}

    outcome, forgone_outcome = (
        (roles.outcome, None) if roles.outcome else _infer_outcomes(task, usage, own_columns)
    )
    outcome_choices = [
        name
        for name in choices
        if outcome and (name in consequence_inputs.get(outcome, ()) or usage.is_outcome_of(outcome, [name]))
    ]
    item_choices = [name for name in choices if _are_valid_items(task, usage.items.get(name), early_inputs)]
    # An event that a choice predicts is feedback, and not what that choice earned.
    if not roles.outcome and (outcome_choices or item_choices or not choices):
        inferred |= {"outcome": outcome, "forgone_outcome": forgone_outcome}
    main_choices = outcome_choices or item_choices or choices
    if len(main_choices) == 1 < len(choices):
        inferred["response"] = sorted(usage.responses, key=main_choices.__contains__)
    if len(main_choices) == 1 and main_choices[0] in item_choices and not roles.packed_items:
        inferred["items"] = usage.items[main_choices[0]]

    stimulus = roles.stimulus or []
    inferred["stimulus"] = stimulus + [
        name for name in early_inputs if name in usage.stimulus_columns and name not in stimulus
    ]
    unlabelled_inputs = [name for name in inputs if task.columns[name].kind != "label"]
    # A condition splits every statistic already.
    predictors = usage.predictor_columns.difference(roles.condition or ())
    inferred["predictors"] = [name for name in unlabelled_inputs if name in predictors]
    inferred["feedback"] = [
        name
        for name in unlabelled_inputs
        if (name in usage.update_columns or name == outcome)
        and name not in (*early_inputs, *usage.predictor_columns, roles.loss)
        and not (name == outcome and outcome_choices)
    ]
    return ColumnRoles.model_construct(
        **{
            role: value
            for role, value in inferred.items()
            if value and value != getattr(roles, role) and getattr(definition.roles, role) is None
        }  # type: ignore[arg-type]
    )


def _infer_outcomes(
    task: Task, usage: ColumnUsage, own_columns: Collection[str]
) -> tuple[str | None, str | None]:
    """Return the only column from which the model learns, and the only one for the option not taken.

    Number columns take precedence over flags. Either result is None if there are several candidates.
    """
    for kind in ("number", "flag"):
        candidates = {
            name
            for name in usage.update_columns
            if name in own_columns
            and task.columns[name].kind == kind
            and name not in (*usage.responses, *usage.predictor_columns)
        }
        obtained, forgone = candidates - usage.forgone_columns, candidates & usage.forgone_columns
        if len(obtained) == 1:
            return obtained.pop(), forgone.pop() if len(forgone) == 1 else None
        if candidates:
            break
    return None, None


def _are_valid_items(task: Task, items: list[str] | None, early_inputs: Collection[str]) -> bool:
    if not items or task.transitions or not set(items).issubset(early_inputs):
        return False
    columns = [task.columns[name] for name in items]
    return {(column.kind, column.optional) for column in columns} in ({("option", False)}, {("label", False)})
