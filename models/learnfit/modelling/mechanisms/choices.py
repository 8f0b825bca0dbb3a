"""The mechanisms that change the probabilities of a choice: `trace`, `bias` and `lapse`."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from learnfit.modelling.mechanisms.base import MechanismEquations, qualify_name
from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit.modelling.mechanisms.editing import DefinitionEditor, get_first_argument
from learnfit_schemas.definitions import Parameter, State


class ChoiceMechanism(MechanismEquations):
    def find_targets(self, dataflow: Dataflow) -> list[str]:
        columns = dataflow.task.columns
        return [name for name in dataflow.observations if columns[name].kind in ("option", "flag")]


class Trace(ChoiceMechanism):
    """One rate, and a weight for each choice of a trial."""

    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        for name in _find_probability_inputs(dataflow, target) & dataflow.definition.state.keys():
            inputs = dataflow.find_state_inputs(name)
            accumulates_choices = {name, target} <= inputs and inputs & dataflow.parameter_names
            # A Kalman filter's variance also follows the choices, but starts above 0.
            is_trace_form = dataflow.definition.state[name].start == 0 or "onehot" in inputs
            if accumulates_choices and is_trace_form and not dataflow.find_outcomes(inputs):
                return True
        return False

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        weights = [
            editor.add_parameter(qualify_name("trace_weight", response, targets), parameters["trace_weight"])
            for response in targets
        ]
        rate = editor.add_parameter("trace_rate", parameters["trace_rate"])
        for response, weight in zip(targets, weights, strict=True):
            items, item_count = _find_items(editor.dataflow, response)
            if items and response == targets[-1]:
                trace, targets_by_cell = _add_item_trace(editor, response, items, item_count)
            else:
                trace, targets_by_cell = _add_option_trace(editor, response)
            _add_to_log_odds(editor, response, f"{weight} * {trace}")
            for cell, trace_target in targets_by_cell.items():
                editor.append_line(f"{cell} += {rate} * ({trace_target} - {cell})")


class Bias(ChoiceMechanism):
    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        """Return whether parameters alone are added to the values: a list of them, or one in a logistic."""
        if any(parameter.per_option == target for parameter in dataflow.definition.parameters.values()):
            return True
        for tree in _iter_probabilities(dataflow, target):
            is_softmax = "softmax" in dataflow.find_inputs(tree)
            for node in dataflow.iter_subtrees(tree):
                if log_odds := get_first_argument(node, "x", "softmax" if is_softmax else "logistic"):
                    constants = _find_constant_addends(dataflow, log_odds)
                    subtrees = (item for term in constants for item in dataflow.iter_subtrees(term))
                    if any(isinstance(item, ast.List) or not is_softmax for item in subtrees):
                        return True
        return False

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        for response in targets:
            per_option = None if _is_flag(editor.dataflow, response) else response
            parameter = parameters["bias"].model_copy(update={"per_option": per_option})
            name = editor.add_parameter(qualify_name("bias", response, targets), parameter)
            _add_to_log_odds(editor, response, name)


class Lapse(ChoiceMechanism):
    """One share for all choices of a trial."""

    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        for tree in _iter_probabilities(dataflow, target):
            mixture = tree
            while unshifted := get_first_argument(mixture, "probability", "shift_log_odds"):
                mixture = unshifted
            addends = list(
                dataflow.iter_addends(mixture.elts[-1] if isinstance(mixture, ast.List) else mixture)
            )
            has_constant = len(addends) > 1 and any(
                _reads_only_parameters(dataflow, term) for term in addends
            )
            if has_constant or "with_lapse" in dataflow.find_inputs(tree):
                return True
        return False

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        share = editor.add_parameter("lapse", parameters["lapse"])
        for response in targets:
            for tree in _iter_probabilities(editor.dataflow, response):
                editor.wrap_expression(tree, "with_lapse(", f", {share})")


def _is_flag(dataflow: Dataflow, response: str) -> bool:
    return dataflow.task.columns[response].kind == "flag"


def _iter_probabilities(dataflow: Dataflow, response: str) -> Iterator[ast.expr]:
    """Yield, for each `observe` of `response`, the options' probabilities or the argument of `bernoulli`."""
    for call in dataflow.observations[response]:
        tree = call.args[1]
        yield get_first_argument(tree, "probability", "bernoulli") or tree


def _find_probability_inputs(dataflow: Dataflow, response: str) -> set[str]:
    return {name for tree in _iter_probabilities(dataflow, response) for name in dataflow.find_inputs(tree)}


def _reads_only_parameters(dataflow: Dataflow, tree: ast.expr) -> bool:
    return bool(dataflow.find_inputs(tree) & dataflow.parameter_names) and not _reads_data(dataflow, tree)


def _reads_data(dataflow: Dataflow, tree: ast.expr) -> bool:
    return not dataflow.find_inputs(tree).isdisjoint(
        {"t", *dataflow.definition.state, *dataflow.task.columns}
    )


def _find_constant_addends(dataflow: Dataflow, tree: ast.expr) -> list[ast.expr]:
    """Return the terms of parameters alone that `tree` adds to something that reads the data."""
    return [
        term
        for node in dataflow.iter_subtrees(tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        for term, other in ((node.left, node.right), (node.right, node.left))
        if _reads_only_parameters(dataflow, term) and _reads_data(dataflow, other)
    ]


def _add_to_log_odds(editor: DefinitionEditor, response: str, addend: str) -> None:
    """Add `addend` inside the softmax or logistic of `response`, so that a model's own lapses are unchanged.

    Probabilities of any other form are reweighted as a whole.
    """
    is_flag = _is_flag(editor.dataflow, response)
    for tree in _iter_probabilities(editor.dataflow, response):
        logits = _find_mixture_logits(editor.dataflow, tree, "logistic" if is_flag else "softmax")
        # A second logistic may be a mixture's weight.
        logistic_count = sum(
            bool(get_first_argument(node, "x", "logistic")) for node in editor.dataflow.iter_subtrees(tree)
        )
        if not logits or (is_flag and logistic_count > 1):
            editor.wrap_expression(tree, "shift_log_odds(", f", {addend})")
            continue
        for logit in logits:
            has_low_precedence = isinstance(logit, ast.IfExp | ast.BoolOp | ast.Compare | ast.UnaryOp)
            editor.wrap_expression(logit, "(" * has_low_precedence, ")" * has_low_precedence + f" + {addend}")


def _find_mixture_logits(dataflow: Dataflow, tree: ast.expr, function_name: str) -> list[ast.expr]:
    """Return the argument of each call of `function_name` of which `tree` is a weighted sum."""
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Mult):
        return [
            logit
            for side in (tree.left, tree.right)
            for logit in _find_mixture_logits(dataflow, side, function_name)
        ]
    if probability := get_first_argument(tree, "probability", "with_lapse") or dataflow.get_private_value(
        tree
    ):
        return _find_mixture_logits(dataflow, probability, function_name)
    return list(filter(None, [get_first_argument(tree, "x", function_name)]))


def _find_items(dataflow: Dataflow, response: str) -> tuple[list[str], int]:
    """Return an index expression for the item at each level of `response`, and the number of items.

    There are no expressions if the task has no items, or if they cannot index one state.
    """
    columns, roles = dataflow.task.columns, dataflow.roles
    if roles.packed_items:
        positions = range(columns[response].default_level_count or 0)
        return [f"digit({roles.packed_items}, {position}) + 1" for position in positions], 10
    level_counts = [columns[name].levels for name in roles.items or []]
    return (roles.items, max(filter(None, level_counts))) if roles.items and all(level_counts) else ([], 0)


def _add_item_trace(
    editor: DefinitionEditor, response: str, items: list[str], item_count: int
) -> tuple[str, dict[str, str]]:
    """Add a trace that follows items across positions. Return its log odds, and each cell's target."""
    state = editor.add_state(
        f"{response}_trace", State(shape=[item_count], about="the trace of past choices")
    )
    cells = [f"{state}[{item}]" for item in items]
    log_odds = (
        f"({cells[1]} - {cells[0]})" if _is_flag(editor.dataflow, response) else f"[{', '.join(cells)}]"
    )
    levels = enumerate(cells, editor.dataflow.task.columns[response].first_level)
    return log_odds, {cell: f"({response} == {level})" for level, cell in levels}


def _add_option_trace(editor: DefinitionEditor, response: str) -> tuple[str, dict[str, str]]:
    """Add a trace for each stimulus. Return its log odds, and the target of this trial's cells."""
    dataflow = editor.dataflow
    columns, inputs = dataflow.task.columns, _find_probability_inputs(dataflow, response)
    # A column that selects the values of the options, such as the second state of a two-step task.
    contexts = [
        str(axis)
        for state in dataflow.definition.state.values()
        if state.shape[-1:] == [response]
        for axis in state.shape[:-1]
        if axis in inputs
    ]
    stimuli = [name for name in dataflow.roles.stimulus or [] if columns[name].kind != "number"]
    axes = list(dict.fromkeys([*stimuli, *contexts]))
    is_flag = _is_flag(dataflow, response)
    shape: list[str | int] = [*axes] if is_flag else [*axes, response]
    state = editor.add_state(f"{response}_trace", State(shape=shape, about="the trace of past choices"))
    cells = f"{state}[{', '.join(axes)}]" if axes else state
    return cells, {cells: f"2 * {response} - 1" if is_flag else f"onehot({response})"}
