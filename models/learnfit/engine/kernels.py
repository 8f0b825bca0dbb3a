"""Compile a program to the native functions that fitting, simulation and latents need."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import llvmlite.binding as llvm

from learnfit.engine.differentiation import ForwardDifferentiator, find_state_dependencies
from learnfit.engine.emit import Emitter
from learnfit.engine.instructions import Branch, Instruction, Precompute, WriteOutput
from learnfit.engine.likelihood import build_log_likelihood, build_sum_updates, count_sums
from learnfit.language import graph
from learnfit.language.graph import Node, build_select
from learnfit.language.likelihood_terms import LikelihoodTerm
from learnfit.language.program import Observe, Program, StateStore
from learnfit_schemas.errors import DefinitionError

# The number of parameter vectors that a likelihood kernel evaluates in one call, one in each SIMD lane.
LANES = 8
# Both limits include derivatives. States are on the stack, at 64 bytes for each cell.
MAX_STATE_CELLS = 20_000
MAX_TRIAL_OPERATIONS = 150_000


@dataclass(frozen=True, eq=False)
class Kernel:
    """A native function, whose `address` is valid for the lifetime of this object."""

    address: int
    # The inputs that it reads on each trial, in order.
    columns: list[str]
    # The values that a recording kernel writes on each trial, in order.
    outputs: list[str]
    # The number of sums that a likelihood kernel returns for each lane.
    sum_count: int


def check_program_size(program: Program, free_indices: Sequence[int]) -> None:
    """Raise if `program` with its derivatives would overflow the stack or take minutes to compile."""
    dependencies = find_state_dependencies(program, free_indices)
    cell_count = sum(
        len(cells) * (1 + len(dependencies[state])) for state, cells in program.initial_values.items()
    )
    if cell_count > MAX_STATE_CELLS:
        raise DefinitionError(
            f"With its derivatives this model has {cell_count} cells of state; "
            f"the limit is {MAX_STATE_CELLS}."
        )
    roots = [step.value for step in program.steps] + list(program.latents.values())
    operation_count = sum(1 for _ in graph.walk_nodes(roots)) * (1 + len(free_indices))
    if operation_count > MAX_TRIAL_OPERATIONS:
        raise DefinitionError(
            f"With its derivatives this model has {operation_count} operations a trial; "
            f"the limit is {MAX_TRIAL_OPERATIONS}."
        )


def compile_likelihood_kernel(program: Program, free_indices: Sequence[int] = ()) -> Kernel:
    """Compile the log-likelihood of `LANES` parameter vectors, with derivatives in `free_indices`.

    The derivatives are the gradient and the curvature, a positive semi-definite approximation to minus the
    Hessian. `learnfit.engine.likelihood` defines their layout.
    """
    differentiator = ForwardDifferentiator(program, free_indices)
    body: list[Instruction] = []
    for _, group in groupby(program.steps, type):
        steps = list(group)
        terms = {
            step: step.distribution.build_likelihood_term(step.value, differentiator.lower_node)
            for step in steps
            if isinstance(step, Observe)
        }
        # Evaluating the exponentials of consecutive observations together lets the processor pipeline them.
        body += [Precompute(term.factor) for term in terms.values() if isinstance(term, LikelihoodTerm)]
        for step in steps:
            if isinstance(step, StateStore):
                body += differentiator.lower_store(step)
            else:
                is_scored = differentiator.lower_node(step.scored)
                body.append(Branch(is_scored, build_sum_updates(terms[step], differentiator)))
    sum_count = count_sums(len(free_indices))
    emitter = Emitter(differentiator.lower_initial_values(), body, LANES, sum_count=sum_count)
    return _compile_kernel(emitter, outputs=[])


def compile_recording_kernel(program: Program, outputs: Mapping[str, Node]) -> Kernel:
    """Compile a kernel that writes `outputs` and `log_likelihood` on each trial, for one parameter vector."""
    differentiator = ForwardDifferentiator(program)
    lower_node = differentiator.lower_node
    body: list[Instruction] = []
    log_likelihoods = []
    for step in program.steps:
        if isinstance(step, StateStore):
            body += differentiator.lower_store(step)
        else:
            term = step.distribution.build_likelihood_term(step.value, lower_node)
            log_likelihoods.append(build_select(lower_node(step.scored), build_log_likelihood(term), 0))
    values = {name: lower_node(graph.to_number(value)) for name, value in outputs.items()}
    values["log_likelihood"] = graph.sum_nodes(log_likelihoods)
    body += [WriteOutput(index, value) for index, value in enumerate(values.values())]
    emitter = Emitter(differentiator.lower_initial_values(), body, lane_count=1, output_count=len(values))
    return _compile_kernel(emitter, outputs=list(values))


@cache
def _get_native_target() -> llvm.Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple()


def _compile_kernel(emitter: Emitter, outputs: list[str]) -> Kernel:
    machine = _get_native_target().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=2, jit=True
    )
    module = llvm.parse_assembly(emitter.emit_module(), context=llvm.create_context())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    pass_builder = llvm.create_pass_builder(machine, options)
    pass_manager = pass_builder.getModulePassManager()
    pass_manager.run(module, pass_builder)
    # llvmlite's `close` does not call this method, and leaks about 65 kB for each kernel.
    llvm.NewPassManager._dispose(pass_manager)
    pass_manager.detach()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    kernel = Kernel(engine.get_function_address("kernel"), emitter.columns, outputs, emitter.sum_count)
    # If the engine were a field, the cycle collector could free its LLVM context first and crash the process.
    weakref.finalize(kernel, engine.close).atexit = False
    return kernel
