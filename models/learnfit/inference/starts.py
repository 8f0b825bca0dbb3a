"""Starting points for the optimiser."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from learnfit.core.random_streams import create_random_stream
from learnfit.inference.search_range import SearchRange, compute_search_range, get_origin
from learnfit.language.expressions import evaluate_expression, find_variables
from learnfit.language.priors import parse_distribution
from learnfit.language.syntax import parse_expression
from learnfit.modelling.bind import BoundModel
from learnfit.modelling.parameters import ModelParameter

# Each block of this many consecutive starts is a Latin hypercube.
BLOCK_SIZE = 16
# These starts have small rates and large weights, where there is often a separate optimum.
SLOW_LEARNING_STARTS = slice(3, None, 8)
# These starts cover the whole search range of a non-negative parameter, whatever its prior.
FULL_RANGE_STARTS = slice(1, None, 4)
# For a parameter of unknown scale, most starts cover this many powers of ten below the search range's limit.
CENTRAL_DECADES = 2
# `FULL_RANGE_STARTS` then alternate between this many further powers of ten, and values up to the bounds.
SMALL_DECADES = 5


@lru_cache(maxsize=256)
def generate_starts(parameters: tuple[ModelParameter, ...], count: int, seed: int) -> np.ndarray:
    """Return `count` starts [starts, parameters], which all participants share."""
    columns = [_generate_parameter_starts(parameter, count, seed) for parameter in parameters]
    return np.array(columns).reshape(len(parameters), count).T


def _generate_parameter_starts(parameter: ModelParameter, count: int, seed: int) -> np.ndarray:
    rng = create_random_stream(seed, "starts", parameter.name)
    search_range = compute_search_range(parameter)
    low, high, has_unknown_scale = search_range
    uniforms = _sample_stratified_uniforms(rng, count, BLOCK_SIZE)
    if 0 <= low < high <= 1 and low < 1e-6:
        # The optimum of a rate is often close to 0 or 1.
        starts: np.ndarray = low + (high - low) * (0.005 + 0.99 * np.sin(uniforms * np.pi / 2) ** 2)
        slow_uniforms = _sample_stratified_uniforms(rng, len(starts[SLOW_LEARNING_STARTS]), 2)
        starts[SLOW_LEARNING_STARTS] = low + (high - low) * 0.005 * 20**slow_uniforms
        return starts
    if has_unknown_scale:
        return _generate_multiscale_starts(parameter, search_range, uniforms, rng)
    # Most starts follow the prior, because extreme weights saturate the predictions and converge slowly.
    starts = parse_distribution(parameter.prior).compute_quantiles(uniforms, parameter.bounds)
    if low >= 0:
        range_uniforms = _sample_stratified_uniforms(rng, len(starts[FULL_RANGE_STARTS]), BLOCK_SIZE // 4)
        starts[FULL_RANGE_STARTS] = low * (high / low) ** range_uniforms if low else high * range_uniforms
    if low == 0:
        starts[SLOW_LEARNING_STARTS] = high * (0.6 + 0.4 * uniforms[SLOW_LEARNING_STARTS])
    elif low < 0 < high:
        starts[SLOW_LEARNING_STARTS] /= 20
    return starts


def _generate_multiscale_starts(
    parameter: ModelParameter, search_range: SearchRange, uniforms: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a start for each of `uniforms`, at distances from the origin that are uniform on a log scale."""
    origin = get_origin(parameter)
    limits = np.array(search_range[:2]) - origin
    sides = np.flatnonzero(limits)
    side_indices = sides[(_sample_stratified_uniforms(rng, len(uniforms), 2) * len(sides)).astype(int)]
    limit_offsets = limits[side_indices]
    bound_offsets = np.array(parameter.bounds)[side_indices] - origin
    offsets = limit_offsets * 10 ** (-CENTRAL_DECADES * uniforms)
    if len(sides) == 1:
        offsets[SLOW_LEARNING_STARTS] = (limit_offsets * (0.6 + 0.4 * uniforms))[SLOW_LEARNING_STARTS]
    # All parameters share these exponents, since one weight that is too large saturates the predictions.
    extreme_indices = np.arange(len(uniforms))[FULL_RANGE_STARTS]
    small, large = extreme_indices[::2], extreme_indices[1::2]
    offsets[small] = limit_offsets[small] * 10 ** (
        -CENTRAL_DECADES - SMALL_DECADES * _generate_golden_sequence(len(small))
    )
    ratios = (bound_offsets / limit_offsets)[large]
    offsets[large] = np.where(
        ratios > 1, limit_offsets[large] * ratios ** _generate_golden_sequence(len(large)), offsets[large]
    )
    return np.asarray(origin + offsets)


def _generate_golden_sequence(count: int) -> np.ndarray:
    """Return `count` terms of the golden-ratio sequence, of which every prefix covers 0 to 1 evenly."""
    return np.asarray((0.3 + np.arange(count) * (5**0.5 - 1) / 2) % 1)


def _sample_stratified_uniforms(rng: np.random.Generator, count: int, block_size: int) -> np.ndarray:
    """Return `count` uniform variates. Each block of `block_size` has one in each of that many strata."""
    blocks = [rng.permutation(block_size) + rng.random(block_size) for _ in range(0, count, block_size)]
    return np.ravel(blocks)[:count] / block_size


def build_nested_starts(
    bound_model: BoundModel, smaller_fits: Sequence[tuple[BoundModel, np.ndarray]]
) -> list[np.ndarray]:
    """Convert the optima [participants, parameters] of smaller models into starts for `bound_model`.

    A model in `smaller_fits` gives a start if all its free parameters map to those of `bound_model`. That
    does not prove that it is nested. If it is not, its optimum is only one more start.
    """
    starts = []
    for smaller_model, optima in smaller_fits:
        values_by_name = dict(zip(smaller_model.parameter_names, optima.T, strict=True))
        columns = []
        used_names: set[str] = set()
        for parameter in bound_model.parameters:
            column, source_names = map_parameter(parameter, values_by_name)
            columns.append(np.broadcast_to(column, len(optima)))
            used_names |= source_names
        free_names = {smaller_model.parameter_names[i] for i in smaller_model.free_indices}
        if free_names and free_names <= used_names:
            starts.append(np.clip(np.column_stack(columns), *bound_model.parameter_bounds.T))
    return starts


def map_parameter(
    parameter: ModelParameter, values_by_name: dict[str, np.ndarray]
) -> tuple[np.ndarray | float, set[str]]:
    """Return the value of `parameter` that reproduces `values_by_name`, or 0, and the names that it uses."""
    for name in (parameter.name, parameter.base_name):
        if name in values_by_name:
            return values_by_name[name], {name}
    if parameter.nested_at is not None:
        source_names = find_variables(parameter.nested_at)
        if source_names <= values_by_name.keys():
            return evaluate_expression(parse_expression(parameter.nested_at), values_by_name), source_names
    return 0.0, set()
