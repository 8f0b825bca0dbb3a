"""A report curve that is more flexible than `report_mapping`, against which non-linear terms are tested.

It adds a floor, a ceiling and a skew. With those it follows power curves, probability-weighting functions and
linear compression, whose differences from `report_mapping` a non-linear term of the rule would absorb.
"""

import ast

from learnfit.language.response_functions import REPORT_CURVE_MARGIN
from learnfit.language.syntax import find_calls
from learnfit.modelling.mechanisms.dataflow import Dataflow
from learnfit.modelling.mechanisms.editing import DefinitionEditor
from learnfit.modelling.resolve import Model
from learnfit_schemas.definitions import Definition, Parameter

# Its name among the mechanisms of a discovery. It is not in the catalogue.
FLEXIBLE_CURVE = "flexible_report_curve"
FLEXIBLE_CURVE_PARAMETERS = {
    "report_floor": Parameter(
        bounds=(-1, 1),
        prior="normal(0, 0.2)",
        about="share of the scale below the report of the lowest value",
    ),
    "report_headroom": Parameter(
        bounds=(-1, 1),
        prior="normal(0, 0.2)",
        about="share of the scale above the report of the highest value",
    ),
    "report_skew": Parameter(
        bounds=(-5, 5), prior="normal(0, 0.5)", about="half the curve's exponent at the bottom minus the top"
    ),
}


def find_report_curves(definition: Definition) -> list[ast.Call]:
    """Return the calls of `report_curve` in `definition` that have only positional arguments."""
    calls = find_calls(definition.trial)
    return [call for name, call in calls if name == "report_curve" and len(call.args) == 5]


def add_flexible_curve(model: Model) -> Definition:
    """Return the definition of `model` with each `report_curve` extended by `FLEXIBLE_CURVE_PARAMETERS`."""
    editor = DefinitionEditor(Dataflow(model.definition, model.task), model.parameters)
    floor, headroom, skew = (editor.add_parameter(*item) for item in FLEXIBLE_CURVE_PARAMETERS.items())
    for call in find_report_curves(model.definition):
        value, _, _, low, high = (f"({ast.unparse(argument)})" for argument in call.args)
        fraction = value if (low, high) == ("(0)", "(1)") else f"({value} - {low}) / ({high} - {low})"
        clipped = f"clip({fraction}, {REPORT_CURVE_MARGIN:g}, {1 - REPORT_CURVE_MARGIN:g})"
        skew_term = ast.unparse(ast.parse(f"{skew} * log(1 - (2 * {clipped} - 1) ** 2)"))
        shift = ast.unparse(ast.parse(f"{floor} * {high} + {headroom} * {low}"))
        editor.wrap_expression(call.args[1], "(", f") + {skew_term}")
        editor.wrap_expression(call, f"((1 - {floor} - {headroom}) * ", f" + {shift})")
    return editor.build_definition()
