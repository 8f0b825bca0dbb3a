import gc
import sys

import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

import learnfit
from learnfit.engine import kernels
from tests.language.helpers import bind_to_frame, make_definition, make_parameter_values, make_participant


def test_collecting_a_kernel_in_a_reference_cycle_leaves_other_kernels_usable():
    bound_model = bind_to_frame(make_participant(choice=[1, 2], reward=[1, 0]), make_definition())
    for _ in range(3):
        cycle = [kernels.compile_likelihood_kernel(bound_model.compiled_model.program)]
        cycle.append(cycle)
        del cycle
        gc.collect()
    np.testing.assert_allclose(
        bound_model.compute_log_likelihood(make_parameter_values(bound_model, alpha=0.5, beta=0)[None]),
        np.log(0.25),
    )


def test_each_cached_function_has_one_signature():
    """numba numbers a function's cache files without a lock, so workers could swap two signatures' code."""
    trials = learnfit.simulate("bandit", participants=4)["trials"]
    mcmc_options = {"chains": 2, "warmup": 20, "draws": 20, "max_iterations": 20}
    learnfit.fit(trials, "bandit", method="mcmc", mcmc=mcmc_options)
    # The index on disk also lists what was compiled only as another function's callee.
    signatures = {
        f"{name}.{function.__name__}": {key[0] for key in function._cache._cache_file._load_index()}
        for name, module in sys.modules.copy().items()
        if name.startswith("learnfit.")
        for function in filter(is_jitted, vars(module).values())
        if isinstance(function._cache, FunctionCache)
    }
    assert any(signatures[name] for name in signatures if name.startswith("learnfit.inference.mcmc."))
    assert [name for name, function_signatures in signatures.items() if len(function_signatures) > 1] == []
