"""Call kernels from numba, so that a loop over participants does not return to Python."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from learnfit.engine.kernels import LANES, Kernel

type Array = np.ndarray


class _Decorator(Protocol):
    def __call__[F: Callable[..., Any]](self, function: F, /) -> F: ...


# Holding the GIL would block a worker's heartbeat thread.
compile_cached: _Decorator = njit(cache=True, nogil=True, error_model="numpy")
compile_inline: _Decorator = njit(inline="always", error_model="numpy")


def _define_kernel_call(typing_context: Any, address: Any, data: Any, parameters: Any, out: Any) -> Any:
    """Call the kernel at `address` on the rows of `data`, from numba. All arrays must be C-contiguous."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data_array, parameter_array, out_array = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (1, 2, 3)
        )
        row_count = builder.extract_value(data_array.shape, 0)
        kernel_arguments = [data_array.data, row_count, parameter_array.data, out_array.data]
        function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in kernel_arguments])
        builder.call(builder.inttoptr(arguments[0], function_type.as_pointer()), kernel_arguments)

    return types.void(types.int64, data, parameters, out), generate_code


call_kernel = intrinsic(_define_kernel_call)


def to_contiguous(values: Any, dtype: type = np.float64) -> np.ndarray:
    """Return `values` as a C-contiguous, writable, aligned array, so that numba compiles one signature."""
    return np.require(values, dtype, ["C", "W", "A"])


def compute_sums(
    kernel: Kernel, matrix: np.ndarray, row_ranges: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Run a likelihood kernel at `values` [participants, draws, parameters].

    Participant i has the rows matrix[row_ranges[i, 0] : row_ranges[i, 1]].
    Returns [participants, draws, sums].
    """
    out = np.empty((*values.shape[:2], kernel.sum_count))
    row_ranges = to_contiguous(row_ranges, np.int64)
    _fill_sums(kernel.address, to_contiguous(matrix), row_ranges, to_contiguous(values), out)
    return out


def record_outputs(kernel: Kernel, matrix: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Run a recording kernel at `values` [participants, parameters].

    Participant i has the rows matrix[offsets[i] : offsets[i + 1]]. Returns [rows, outputs].
    """
    out = np.empty((len(matrix), len(kernel.outputs)))
    offsets = to_contiguous(offsets, np.int64)
    _fill_outputs(kernel.address, to_contiguous(matrix), offsets, to_contiguous(values), out)
    return out


@compile_cached
def _fill_sums(address: int, matrix: Array, row_ranges: Array, values: Array, out: Array) -> None:
    participant_count, draw_count, parameter_count = values.shape
    lane_values = np.empty((parameter_count, LANES))
    lane_sums = np.empty((out.shape[2], LANES))
    for participant_index in range(participant_count):
        data = matrix[row_ranges[participant_index, 0] : row_ranges[participant_index, 1]]
        for first_draw in range(0, draw_count, LANES):
            for lane in range(LANES):
                # Surplus lanes repeat the last draw.
                draw = min(first_draw + lane, draw_count - 1)
                for parameter_index in range(parameter_count):
                    lane_values[parameter_index, lane] = values[participant_index, draw, parameter_index]
            call_kernel(address, data, lane_values, lane_sums)
            for lane in range(min(LANES, draw_count - first_draw)):
                for sum_index in range(len(lane_sums)):
                    out[participant_index, first_draw + lane, sum_index] = lane_sums[sum_index, lane]


@compile_cached
def _fill_outputs(address: int, matrix: Array, offsets: Array, values: Array, out: Array) -> None:
    for participant_index in range(len(values)):
        start, stop = offsets[participant_index], offsets[participant_index + 1]
        call_kernel(address, matrix[start:stop], values[participant_index], out[start:stop])
