"""The selected equation with its estimated coefficients, as text and as a rule for other jobs."""

from collections.abc import Mapping
from dataclasses import dataclass

from learnfit.discovery.equation_formatting import (
    format_expression,
    format_latex,
    format_weighted_sum,
    substitute_names,
)
from learnfit.discovery.equation_forms import LEARNING_RATE_COMPONENTS, Equation
from learnfit.language.syntax import parse_expression
from learnfit_schemas.definitions import Parameter, Rule
from learnfit_schemas.layout import Column

# The limit on the length of `Rule.about`.
MAX_DESCRIPTION_LENGTH = 2000


@dataclass(frozen=True, eq=False)
class DiscoveredEquation:
    """An equation with the group's estimate and between-participant SD of each of its parameters."""

    equation: Equation
    estimates: Mapping[str, float]
    standard_deviations: Mapping[str, float]
    # Whether `equation` gives the next value of Q instead of its change.
    predicts_next_value: bool = False

    @property
    def text(self) -> str:
        """The change in Q, with numeric coefficients."""
        return format_equation(self.equation, self.estimates, self.predicts_next_value)

    @property
    def latex(self) -> str:
        return rf"\Delta Q = {format_latex(parse_expression(self.text))}"

    def build_rule(self) -> Rule:
        """Return the rule for use in other jobs.

        A negative coefficient is negated and subtracted, so that every coefficient is positive. Each
        parameter's `typical` distribution is the estimated group distribution.
        """
        summands = [
            (f"-{name}" if self.estimates[name] < 0 else name, tree)
            for name, tree in self.equation.components.items()
        ]
        return Rule(
            name="discovered",
            about=f"Discovered as {self.text}"[:MAX_DESCRIPTION_LENGTH],
            update=format_update(format_weighted_sum(summands), self.predicts_next_value),
            parameters={name: self._build_parameter(name) for name in self.equation.rule.parameters},
            columns=dict.fromkeys(self.equation.rule.columns, Column()),
        )

    def _build_parameter(self, name: str) -> Parameter:
        parameter = self.equation.rule.parameters[name]
        mean = self.estimates[name] * get_parameter_sign(self.equation, self.estimates, name)
        sd = max(self.standard_deviations[name], 1e-3 * abs(mean), 1e-12)
        if name in self.equation.components:
            # `build_equation` bounds a coefficient at 100 times its scale.
            scale = parameter.bounds[1] / 100
            parameter = Parameter(
                bounds=_choose_coefficient_bounds(name, mean, sd, scale),
                about=f"weight of {format_expression(self.equation.components[name])}",
            )
        return parameter.model_copy(update={"typical": f"normal({mean:.4g}, {sd:.3g})"})


def _choose_coefficient_bounds(name: str, mean: float, sd: float, scale: float) -> tuple[float, float]:
    """Return (0, `scale`), widened if a coefficient other than a learning rate would often lie outside it."""
    if name in LEARNING_RATE_COMPONENTS and mean < 1:
        return 0, scale
    upper = scale if mean + 2 * sd < scale else float(f"{1.2 * (mean + 3 * sd):.2g}")
    lower = 0 if mean > sd / 2 else -upper
    return lower, upper


def get_parameter_sign(equation: Equation, estimates: Mapping[str, float], name: str) -> int:
    """Return −1 if `name` is a coefficient that the exported rule negates, and 1 otherwise."""
    return -1 if name in equation.components and estimates[name] < 0 else 1


def format_equation(
    equation: Equation, estimates: Mapping[str, float], predicts_next_value: bool = False
) -> str:
    """Format the change in Q under `equation`, with `estimates` rounded to three significant digits."""
    term_parameter_texts = {
        name: f"{estimates[name]:.3g}" for name in equation.rule.parameters if name not in equation.components
    }
    expression = format_weighted_sum(
        (float(estimates[name]), substitute_names(tree, term_parameter_texts))
        for name, tree in equation.components.items()
    )
    return format_update(expression, predicts_next_value)


def format_update(expression: str, predicts_next_value: bool) -> str:
    """Return the expression for the change in Q, given one for either the change or the next value."""
    return f"{expression} - Q" if predicts_next_value else expression
