"""Complete the consequences of a task, so that a model can be simulated on real trials.

A column that depends on the choice, but whose design entries the data do not show or that has no consequence
at all, gets the consequence `column = schedule[choice]`. That schedule is then imputed.
"""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from learnfit import catalogue
from learnfit.behaviour.behaviour_data import BehaviourData
from learnfit.checking import outcome_dependence
from learnfit.language.column_usage import analyse_column_usage, find_consequence_inputs
from learnfit.language.columns import parse_consequences
from learnfit.language.consequence_analysis import analyse_consequences
from learnfit.modelling.resolve import Model
from learnfit_schemas.definitions import DesignEntry, Task
from learnfit_schemas.errors import InputError

_SCHEDULE_PREFIX = "schedule_of_"
_VISIBILITY_PREFIX = "visibility_of_"


@dataclass(frozen=True)
class CompletedTask:
    """A task whose design entries can all be read from the data, or imputed. Mappings are by column."""

    task: Task
    # The input columns that the replaced consequence read. Each of their values has its own schedule.
    formula_inputs: Mapping[str, list[str]] = field(default_factory=dict)
    # The indices of the levels of the choice that have no outcome.
    silent_levels: Mapping[str, list[int]] = field(default_factory=dict)


def complete_task(model: Model, data: BehaviourData, known_entries: Collection[str]) -> CompletedTask:
    """Return the task of `model` for simulating on `data`, which give the design entries `known_entries`.

    Raises `InputError`, with a clause as its message, if a column cannot be simulated.
    """
    completer = _TaskCompleter(model, data)
    completer.replace_unknown_consequences(known_entries)
    completer.add_missing_consequences()
    return completer.build_result()


def _list_known_inputs(model: Model) -> list[str]:
    """Return the inputs of the catalogue task and the flags of forced trials. No response affects them."""
    names = [column.given for column in model.task.columns.values() if column.given]
    if model.definition.task:
        catalogue_task = catalogue.load_task(model.definition.task)
        names += catalogue_task.columns.keys() - find_consequence_inputs(catalogue_task).keys()
    return names


class _TaskCompleter:
    def __init__(self, model: Model, data: BehaviourData) -> None:
        self._task, self._data = model.task, data
        self._choice = data.roles.main_choice
        self._responses = model.responses
        self._known_inputs = _list_known_inputs(model)
        self._usage = analyse_column_usage(model.definition.trial, model.task, model.definition.state)
        self._formulas = {name: ast.unparse(tree) for name, tree in parse_consequences(model.task).items()}
        self._design = dict(model.task.design)
        self._formula_inputs: dict[str, list[str]] = {}
        self._silent_levels: dict[str, list[int]] = {}

    def build_result(self) -> CompletedTask:
        consequences = "\n".join(f"{name} = {formula}" for name, formula in self._formulas.items())
        task = self._task.model_copy(update={"consequences": consequences or None, "design": self._design})
        return CompletedTask(task, self._formula_inputs, self._silent_levels)

    def replace_unknown_consequences(self, known_entries: Collection[str]) -> None:
        """Replace each consequence that reads a design entry which is neither known nor can be imputed."""
        task, data = self._task, self._data
        imputable_entries = {
            name
            for name, payoff in analyse_consequences(task).payoffs.items()
            if data.values.keys() >= {payoff.column, *payoff.axes}
            and (data.items is None or payoff.axes == (self._choice,))
            and any(axis in (*self._responses, *self._formulas) for axis in payoff.axes)
        }
        unknown_entries = {
            name
            for name, entry in task.design.items()
            if entry.default is None and name not in (*known_entries, *imputable_entries)
        }
        for name, inputs in find_consequence_inputs(task).items():
            if not (entries := inputs & unknown_entries):
                continue
            responses = inputs.intersection(self._responses)
            if not responses or (name not in data.values and name not in self._usage.preceding_responses):
                # The column keeps its recorded values, or is absent and has no effect.
                del self._formulas[name]
            elif name in data.values and responses == {self._choice} and task.columns[name].kind != "option":
                self._add_schedule(name)
                input_columns = (inputs & data.values.keys()) - {
                    *responses,
                    *self._formulas,
                    *data.roles.items,
                }
                self._formula_inputs[name] = sorted(input_columns)
            else:
                raise InputError(f"the data do not show the design entry `{min(entries)}`")

    def add_missing_consequences(self) -> None:
        """Add a consequence for each column that has none, but depends on a response."""
        roles, usage = self._data.roles, self._usage
        stated_consequences = find_consequence_inputs(self._task)
        # A column that no equation reads matters only if it is summarised.
        preceding_responses = dict.fromkeys(filter(None, [roles.outcome, roles.loss]), self._responses)
        preceding_responses |= usage.preceding_responses
        names = [
            name
            for name, responses in preceding_responses.items()
            if responses
            and name in self._data.values
            and name not in (*self._responses, *stated_consequences, *self._known_inputs)
            and self._task.columns[name].kind != "label"
        ]
        copies = self._add_copies(names)
        for name in names:
            if name not in copies:
                self._add_if_dependent(name, preceding_responses[name], copies)

    def _add_copies(self, names: Collection[str]) -> list[str]:
        """Add a consequence for each of `names` that is the input column at the position chosen."""
        data, choice = self._data, self._choice
        if choice is None:
            return []
        copies: dict[str, str] = {}
        for name in names:
            inputs = [
                source
                for source in self._task.columns
                if source in data.values and source not in (name, *self._responses, *self._formulas, *copies)
            ]
            if sources := outcome_dependence.find_copied_columns(data, name, choice, inputs):
                copies[name] = f"[{', '.join(sources)}][{choice} + {1 - data.get_first_level(choice)}]"
        self._formulas = copies | self._formulas
        return list(copies)

    def _add_if_dependent(self, name: str, responses: list[str], copies: list[str]) -> None:
        """Add a schedule for the column `name` if it depends on one of `responses`, which precede it."""
        data, roles = self._data, self._data.roles
        choices = [response for response in responses if self._depends_on_choice(name, response, copies)]
        if choices == [self._choice] and self._task.columns[name].kind != "option":
            self._add_schedule(name)
            return
        inputs = [source for source in data.values if source != name and source not in self._responses]
        sources = choices or [
            response
            for response in responses
            if response in roles.numeric_responses
            and outcome_dependence.is_function_of_response(data, name, response, inputs)
        ]
        if sources:
            raise InputError(
                f"`{name}` depends on `{sources[-1]}`, and its task states no `consequences` that say how"
            )

    def _depends_on_choice(self, name: str, choice: str, copies: list[str]) -> bool:
        data, roles, usage = self._data, self._data.roles, self._usage
        if choice not in roles.choices:
            return False
        is_outcome = name in (roles.outcome, roles.loss, roles.forgone_outcome)
        if is_outcome and usage.is_outcome_of(name, [choice, *(copies if choice == self._choice else ())]):
            return True
        if frozenset((name, choice)) in usage.compared_columns:
            return False
        # Several feedback columns inform each other through the choice, so a schedule test would mislead.
        is_testable = is_outcome or self._task.columns[name].kind == "option" or len(roles.feedback) == 1
        return outcome_dependence.has_constant_level(data, name, choice) or (
            (is_testable or usage.is_outcome_of(name, [choice]))
            and outcome_dependence.has_schedule_by_option(data, name, choice)
        )

    def _add_schedule(self, name: str) -> None:
        """Make the column `name` the element of a new design entry at the choice."""
        data, roles, choice = self._data, self._data.roles, self._choice
        assert choice is not None
        first_level = data.get_first_level(choice)
        outcome_entry = f"{_SCHEDULE_PREFIX}{roles.outcome}"
        if (
            name == roles.forgone_outcome
            and outcome_entry in self._design
            and data.get_level_count(choice) == 2
        ):
            self._design[_VISIBILITY_PREFIX + name] = DesignEntry()
            lookup = f"{outcome_entry}[{2 * first_level + 1} - {choice}]"
            self._formulas[name] = f"{lookup} if {_VISIBILITY_PREFIX}{name} else nan"
            return
        self._design[_SCHEDULE_PREFIX + name] = DesignEntry(shape=[choice])
        self._formulas[name] = f"{_SCHEDULE_PREFIX}{name}[{choice}]"
        self._silent_levels[name] = outcome_dependence.find_silent_levels(data, name, choice)
