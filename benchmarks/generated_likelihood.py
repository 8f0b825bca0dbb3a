"""Translate a model's program into a scalar Python loop over trials, which numba can compile.

The source is passed to `exec`. Use this for catalogue models in benchmarks only, never for a user's input.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import groupby

import numpy as np

from learnfit.language import graph
from learnfit.language.graph import Node, apply_op, build_select
from learnfit.language.observations.categorical import Categorical
from learnfit.language.observations.normal import CensoredNormal, Normal
from learnfit.language.program import RESET_INPUT, Observe, Program, StateStore

_OPERATION_TEMPLATES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "eq": "{0} == {1}",
    "exp": "math.exp({0})",
    "log": "math.log({0})",
    "sqrt": "math.sqrt({0})",
    "isnan": "math.isnan({0})",
    "logcdf": "math.log(math.erfc(-{0} / math.sqrt(2)) / 2)",
    "select": "{1} if {0} else {2}",
    "not": "not {0}",
    "step": "{0}",
    "absent": "nan",
}


@cache
def generate_nll_function(
    program: Program, columns: tuple[str, ...]
) -> Callable[[np.ndarray, np.ndarray], float]:
    """Return `compute_nll(theta, trials)` for `program`. `columns` names the columns of `trials`."""
    lines = [
        "def compute_nll(theta, trials):",
        *(f"    state_{state} = np.empty({len(cells)})" for state, cells in program.initial_values.items()),
        "    nll = 0.0",
        "    for t in range(len(trials)):",
        f"        if trials[t, {columns.index(RESET_INPUT)}]:",
        *(f"            {line}" for line in _generate_reset(program, columns)),
        *(f"        {line}" for line in _generate_trial(program, columns)),
        "    return nll",
    ]
    namespace = {"math": math, "np": np, "nan": math.nan, "inf": math.inf}
    exec("\n".join(lines), namespace)
    return namespace["compute_nll"]


class _BlockEmitter:
    """Collects the statements of one block, with a variable for each node, named `prefix` and a number."""

    def __init__(self, columns: tuple[str, ...], prefix: str) -> None:
        self.lines: list[str] = []
        self._columns = columns
        self._prefix = prefix
        self._variables: dict[Node, str] = {}

    def emit_node(self, root: Node) -> str:
        """Emit the assignments that `root` still needs, and return the name of its variable."""
        for node in graph.walk_nodes([root], self._variables):
            expression = self._emit_expression(node)
            self._variables[node] = f"{self._prefix}{len(self.lines)}"
            self.lines.append(f"{self._variables[node]} = {expression}")
        return self._variables[root]

    def emit_cell_reference(self, load: Node) -> str:
        """Emit the index of the state cell that `load` reads, and return the subscript expression."""
        return f"state_{load.value.state}[int({self.emit_node(load.args[0])}) + {load.value.offset}]"

    def _emit_expression(self, node: Node) -> str:
        operands = [self._variables[argument] for argument in node.args]
        match node.op:
            case "const" | "truth":
                return repr(node.value)
            case "parameter":
                return f"theta[{node.value}]"
            case "column":
                return f"trials[t, {self._columns.index(node.value.name)}]"
            case "load":
                return self.emit_cell_reference(node)
            case "softmax":
                return self._emit_softmax(operands[0], operands[1:])
        return _OPERATION_TEMPLATES[node.op].format(*operands)

    def _emit_softmax(self, option: str, logits: list[str]) -> str:
        """Return an expression for the probability of `option`, which counts from 1."""
        branches = [f"{logit} if {option} == {level}" for level, logit in enumerate(logits[:-1], 1)]
        self.lines.append(f"chosen = {' else '.join([*branches, logits[-1]])}")
        ratios = [
            f"(1.0 if {logit} == chosen else math.exp(min({logit} - chosen, 700.0)))" for logit in logits
        ]
        return f"1 / ({' + '.join(ratios)})"


def _generate_reset(program: Program, columns: tuple[str, ...]) -> list[str]:
    emitter = _BlockEmitter(columns, "initial")
    for state, cells in program.initial_values.items():
        for offset, initial_value in enumerate(cells):
            variable = emitter.emit_node(initial_value)
            emitter.lines.append(f"state_{state}[{offset}] = {variable}")
    return emitter.lines or ["pass"]


def _generate_trial(program: Program, columns: tuple[str, ...]) -> list[str]:
    emitter = _BlockEmitter(columns, "v")
    step_values = {
        step: step.value if isinstance(step, StateStore) else _build_log_likelihood(step)
        for step in program.steps
    }
    loads = [node for node in graph.walk_nodes(list(step_values.values())) if node.op == "load"]
    for overwritten_version, steps in groupby(program.steps, _get_overwritten_version):
        # Every read of this version of the state must come before the first store into it.
        for load in loads:
            if (load.value.state, load.value.version) == overwritten_version:
                emitter.emit_node(load)
        for step in steps:
            assignment = (
                f"{emitter.emit_cell_reference(step.target)} =" if isinstance(step, StateStore) else "nll -="
            )
            variable = emitter.emit_node(step_values[step])
            emitter.lines.append(f"{assignment} {variable}")
    return emitter.lines


def _get_overwritten_version(step: StateStore | Observe) -> tuple[str, int] | None:
    """Return the name and version of the state that `step` writes to, or None for an observation."""
    if isinstance(step, StateStore):
        return step.target.value.state, step.target.value.version
    return None


def _build_log_likelihood(observation: Observe) -> Node:
    """Return the textbook log density of `observation`, or 0 on a trial that is not scored."""
    distribution, value = observation.distribution, observation.value
    if isinstance(distribution, Categorical):
        log_density = apply_op("log", distribution.select_probability(value))
    elif isinstance(distribution, Normal):
        z = (value - distribution.mean) / distribution.sd
        log_density = -0.5 * z * z - apply_op("log", distribution.sd * math.sqrt(2 * math.pi))
        if isinstance(distribution, CensoredNormal):
            is_at_low, is_at_high = (
                apply_op("le", value, distribution.low),
                apply_op("le", distribution.high, value),
            )
            log_density = build_select(is_at_low, apply_op("logcdf", z), log_density)
            log_density = build_select(is_at_high, apply_op("logcdf", -z), log_density)
    else:
        raise NotImplementedError(
            f"The baseline has no log density for {type(distribution).__name__}. Add it to this function."
        )
    return build_select(observation.scored, log_density, 0)
