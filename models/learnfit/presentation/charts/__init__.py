"""The charts of a result. A new one is a function here and an entry in `_CHARTS`.

The chart modules are imported lazily, so that listing charts, as every worker does, loads no drawing library.
"""

from collections.abc import Callable
from typing import NamedTuple

lazy import altair as alt

from learnfit.core.result import ResultData
from learnfit.presentation.charts.selection import ChartSelection
from learnfit_schemas.errors import InputError, format_unknown_name_message
lazy from learnfit.presentation.charts.behaviour import (
    build_choice_history_chart,
    build_learning_curve_chart,
    build_rating_changes_chart,
    build_stay_chart,
)
lazy from learnfit.presentation.charts.comparison import build_best_models_chart, build_comparison_chart
lazy from learnfit.presentation.charts.discovery import (
    build_complexity_chart,
    build_held_out_chart,
    build_rule_chart,
    build_stability_chart,
)
lazy from learnfit.presentation.charts.parameters import build_group_chart, build_parameters_chart
lazy from learnfit.presentation.charts.recovery import (
    build_confusion_chart,
    build_equation_recovery_chart,
    build_power_chart,
    build_recovery_chart,
    build_recovery_curve_chart,
)
lazy from learnfit.presentation.charts.robustness import build_robustness_chart
lazy from learnfit.presentation.charts.trace import build_trace_chart

type ChartBuilder = Callable[[ResultData, ChartSelection], alt.TopLevelMixin]


class _Chart(NamedTuple):
    # Returns the function that builds the chart. Deferring the lookup keeps its import lazy.
    get_builder: Callable[[], ChartBuilder]
    required_tables: tuple[str, ...]
    # Any further condition, which is evaluated only if the result has the required tables.
    condition: Callable[[ResultData], bool] = lambda result: True

    def is_available(self, result: ResultData) -> bool:
        return all(table in result.tables for table in self.required_tables) and self.condition(result)


def _make_statistic_condition(*statistics: str) -> Callable[[ResultData], bool]:
    """Return a condition that holds if the table `behaviour` has any of `statistics`."""

    def has_statistic(result: ResultData) -> bool:
        first_chunk = next(iter(result.tables.pieces("behaviour")))
        return bool(first_chunk["statistic"].isin(statistics).any())

    return has_statistic


def _has_winner(result: ResultData) -> bool:
    return result.summary.get("winner") is not None


def _has_several_models(result: ResultData) -> bool:
    return len(result.summary["models"]) > 1


def _has_comparison(result: ResultData) -> bool:
    return _has_several_models(result) and _has_winner(result)


def _has_tested_mechanisms(result: ResultData) -> bool:
    return bool(result.summary["robustness"]["tested"])


def _has_sweep(result: ResultData) -> bool:
    return bool(result.summary["sweep"])


# By public name, in the order in which they are shown.
_CHARTS = {
    "comparison": _Chart(lambda: build_comparison_chart, ("comparison", "fits"), _has_comparison),
    "robustness": _Chart(lambda: build_robustness_chart, ("robustness",), _has_tested_mechanisms),
    "best_models": _Chart(lambda: build_best_models_chart, ("comparison", "fits"), _has_comparison),
    "learning_curve": _Chart(
        lambda: build_learning_curve_chart,
        ("behaviour",),
        _make_statistic_condition("accuracy_curve", "reward_curve", "rating_curve"),
    ),
    "stay_probabilities": _Chart(lambda: build_stay_chart, ("behaviour",), _make_statistic_condition("stay")),
    "choice_history": _Chart(
        lambda: build_choice_history_chart,
        ("behaviour",),
        _make_statistic_condition("choice_autocorrelation"),
    ),
    "rating_changes": _Chart(
        lambda: build_rating_changes_chart, ("behaviour",), _make_statistic_condition("rating_change")
    ),
    "parameters": _Chart(
        lambda: build_parameters_chart, ("parameters",), lambda result: "terms" not in result.tables
    ),
    "group": _Chart(lambda: build_group_chart, ("group", "comparison")),
    "trace": _Chart(lambda: build_trace_chart, ("latents",), _has_winner),
    "power": _Chart(lambda: build_power_chart, ("power",), _has_sweep),
    "confusion": _Chart(lambda: build_confusion_chart, ("inversion",), _has_several_models),
    "recovery": _Chart(lambda: build_recovery_chart, ("recovered",)),
    "recovery_curve": _Chart(lambda: build_recovery_curve_chart, ("recovered",), _has_sweep),
    "equation_recovery": _Chart(lambda: build_equation_recovery_chart, ("equation_recovery",)),
    "rule": _Chart(lambda: build_rule_chart, ("curve",)),
    "complexity": _Chart(lambda: build_complexity_chart, ("candidates",)),
    "stability": _Chart(lambda: build_stability_chart, ("stability",)),
    "held_out": _Chart(lambda: build_held_out_chart, ("held_out",)),
}


def list_charts(result: ResultData) -> list[str]:
    return [name for name, chart in _CHARTS.items() if chart.is_available(result)]


def get_unavailable_reason(result: ResultData, name: str) -> str | None:
    """Return why `result` has no chart called `name`, or None if it has one."""
    if name in _CHARTS and _CHARTS[name].is_available(result):
        return None
    message = format_unknown_name_message("chart", name, list_charts(result))
    return f"{message} A trace needs a fit with `latents: true`." if name == "trace" else message


def build_chart(result: ResultData, name: str, selection: ChartSelection) -> alt.TopLevelMixin:
    if reason := get_unavailable_reason(result, name):
        raise InputError(reason)
    return _CHARTS[name].get_builder()(result, selection)
