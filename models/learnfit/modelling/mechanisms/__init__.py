"""Add mechanisms to a definition by rewriting its text, from which everything else is then derived.

A new mechanism is a YAML file in `catalogue/mechanisms/` and an entry in `MECHANISMS`.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from learnfit import catalogue
from learnfit.modelling.mechanisms.base import MechanismEquations
from learnfit.modelling.mechanisms.choices import Bias, Lapse, Trace
from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit.modelling.mechanisms.editing import DefinitionEditor
from learnfit.modelling.mechanisms.reports import Outliers, ReportMapping
from learnfit.modelling.mechanisms.values import Forgetting, InitialValue
from learnfit_schemas.definitions import Definition, Task
from learnfit_schemas.errors import InputError, format_unknown_name_message

# In the order in which they are added, whatever the order in a spec. Forgetting decays toward a free initial
# value, and lapses and outliers replace the finished response.
MECHANISMS: dict[str, MechanismEquations] = {
    "initial_value": InitialValue(),
    "forgetting": Forgetting(),
    "bias": Bias(),
    "trace": Trace(),
    "lapse": Lapse(),
    "report_mapping": ReportMapping(),
    "outliers": Outliers(),
}


class MechanismStatus(NamedTuple):
    """The names of mechanisms, by their relation to one model."""

    # In the definition as it was written.
    own: tuple[str, ...]
    # Requested and added.
    added: tuple[str, ...]
    # Requested, but not added because they are among `own`.
    redundant: tuple[str, ...]
    # Those that suit the model, and that it lacks or has switched off.
    addable: tuple[str, ...]
    # The parameters that each of `added` brought.
    parameter_names: dict[str, list[str]]


def add_mechanisms(
    definition: Definition,
    task: Task,
    names: Collection[str],
    reserved_names: Collection[str],
    zero_names: frozenset[str],
) -> tuple[Definition, MechanismStatus]:
    """Return `definition` with those of the mechanisms `names` that it lacks.

    `task` has the model's columns. New parameters and states avoid `reserved_names`. A mechanism that one
    of `zero_names`, the parameters fixed at 0, switches off is not present.
    """
    validate_mechanism_names([*names, *definition.has_mechanisms])
    dataflow = Dataflow(definition, task)
    targets = {name: equations.find_targets(dataflow) for name, equations in MECHANISMS.items()}
    reduced_dataflow = Dataflow(definition, task, zero_names)
    own = tuple(
        name
        for name, equations in MECHANISMS.items()
        if name in definition.has_mechanisms
        or any(equations.is_present(reduced_dataflow, target) for target in targets[name])
    )
    suitable = [name for name in MECHANISMS if targets[name] and name not in own]
    if unsuitable := [name for name in names if name not in (*own, *suitable)]:
        raise InputError(
            f"The mechanism {unsuitable[0]} needs {catalogue.load_mechanism(unsuitable[0]).requires}, which "
            f"{definition.name} does not have. Mechanisms that suit it: {', '.join(suitable) or 'none'}."
        )
    added = tuple(name for name in suitable if name in names)
    parameter_names = {}
    for name in added:
        editor = DefinitionEditor(Dataflow(definition, task), reserved_names)
        MECHANISMS[name].add_equations(editor, targets[name], catalogue.load_mechanism(name).parameters)
        previous, definition = definition, editor.build_definition()
        parameter_names[name] = [key for key in definition.parameters if key not in previous.parameters]
    return definition, MechanismStatus(
        own=own,
        added=added,
        redundant=tuple(name for name in own if name in names),
        addable=tuple(
            name for name in suitable if name not in added or zero_names & {*parameter_names[name]}
        ),
        parameter_names=parameter_names,
    )


def validate_mechanism_names(names: Iterable[str]) -> None:
    if unknown_names := [name for name in names if name not in MECHANISMS]:
        raise InputError(format_unknown_name_message("mechanism", unknown_names[0], MECHANISMS))
