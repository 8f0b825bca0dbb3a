"""Name the per-trial values of a model that the table `latents` reports."""

import math
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from learnfit.language import graph
from learnfit.language.arrays import Array, reduce_axis, select_by_index
from learnfit.language.graph import Node, build_select
from learnfit.language.program import Observe


def build_latents(
    variables: Mapping[str, Array], observations: Iterable[Observe], labels: Mapping[str, Node]
) -> dict[str, Node]:
    """Return each cell of `variables`, then the predictions of `observations`, with NaN where undefined.

    `labels` has the code of each label column. A cell whose name is already in use gets the suffix `_`.
    """
    predictions = _build_predictions(observations)
    missing_tests: dict[Node, Node] = {}
    latents: dict[str, Node] = {}
    for variable_name, array in variables.items():
        for name, cell in _flatten_variable(variable_name, _select_current_labels(array, labels)).items():
            is_missing = graph.build_missing_test(cell, missing_tests)
            unique_name = f"{name}_" if name in latents or name in predictions else name
            latents[unique_name] = build_select(is_missing, math.nan, graph.to_number(cell))
    return latents | predictions


def _build_predictions(observations: Iterable[Observe]) -> dict[str, Node]:
    predictions: dict[str, Node] = {}
    for step in observations:
        for name, value in step.distribution.build_predictions(step.column, step.value).items():
            # Several branches of an `if` may observe the same column.
            predictions[name] = build_select(step.reached, value, predictions.get(name, math.nan))
    return predictions


def _select_current_labels(array: Array, labels: Mapping[str, Node]) -> Array:
    """Index each label axis of `array` by this trial's label, since label codes are arbitrary."""
    axis_index = 0
    for axis in array.axes:
        if axis.is_label:
            array = reduce_axis(array, axis_index, partial(select_by_index, index=labels[str(axis.column)]))
        else:
            axis_index += 1
    return array


def _flatten_variable(variable_name: str, array: Array) -> dict[str, Node]:
    """Return the cells of `array` under names such as `Q_1_2`."""
    cells = {}
    for indices in np.ndindex(array.cells.shape):
        suffixes = [str(index + axis.first_index) for index, axis in zip(indices, array.axes, strict=True)]
        cells["_".join([variable_name, *suffixes])] = array.cells.item(indices)
    return cells
