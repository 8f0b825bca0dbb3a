"""The mechanisms that change a bounded rating: `report_mapping` and `outliers`."""

import ast
from collections.abc import Mapping, Sequence

from learnfit.modelling.mechanisms.base import MechanismEquations, qualify_name
from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit.modelling.mechanisms.editing import DefinitionEditor, get_first_argument
from learnfit_schemas.definitions import Parameter


class ReportMechanism(MechanismEquations):
    def find_targets(self, dataflow: Dataflow) -> list[str]:
        columns = dataflow.task.columns
        return [name for name in dataflow.observations if columns[name].range and _find_means(dataflow, name)]


class ReportMapping(ReportMechanism):
    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        inputs = {name for mean in _find_means(dataflow, target) for name in dataflow.find_inputs(mean)}
        return "report_curve" in inputs or {"logistic", "logit"} <= inputs

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        for response in targets:
            offset, slope = (
                editor.add_parameter(qualify_name(name, response, targets), parameters[name])
                for name in ("report_offset", "report_slope")
            )
            low, high = editor.dataflow.task.columns[response].range or (0, 1)
            for mean in _find_means(editor.dataflow, response):
                editor.wrap_expression(mean, "report_curve(", f", {offset}, {slope}, {low:g}, {high:g})")


class Outliers(ReportMechanism):
    def is_present(self, dataflow: Dataflow, target: str) -> bool:
        return any(item.arg == "outliers" for call in dataflow.observations[target] for item in call.keywords)

    def add_equations(
        self, editor: DefinitionEditor, targets: Sequence[str], parameters: Mapping[str, Parameter]
    ) -> None:
        for response in targets:
            share = editor.add_parameter(qualify_name("outliers", response, targets), parameters["outliers"])
            for call in editor.dataflow.observations[response]:
                editor.add_argument(call, f"outliers={share}")


def _find_means(dataflow: Dataflow, response: str) -> list[ast.expr]:
    """Return the mean of each normal distribution with which `response` is observed."""
    calls = dataflow.observations[response]
    means = (get_first_argument(call.args[1], "mean", "normal", "censored_normal") for call in calls)
    return list(filter(None, means))
