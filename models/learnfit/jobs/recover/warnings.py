"""The warnings of a recover job."""

from collections.abc import Iterator, Mapping

import pandas as pd

from learnfit.core.formatting import format_count
from learnfit_schemas.recover import DEFAULT_SWEEP_REPEATS, RecoverSpec
from learnfit_schemas.warnings import ResultWarning

MAX_UNCONVERGED_FRACTION = 0.01
MIN_FRACTION_WITH_INTERVAL = 0.95


def collect_recovery_warnings(
    spec: RecoverSpec, tables: Mapping[str, pd.DataFrame]
) -> Iterator[ResultWarning]:
    fit_count, failed_count, unconverged_count = tables["fit_quality"][["n", "failed", "not_converged"]].sum()
    if failed_count:
        yield ResultWarning(
            code="fits_failed",
            message=f"{failed_count:,} of {fit_count:,} fits failed. Those agents are left out of the "
            "comparison of models.",
        )
    if unconverged_count > MAX_UNCONVERGED_FRACTION * fit_count:
        yield ResultWarning(
            code="not_converged",
            message=f"{unconverged_count:,} of {fit_count:,} fits did not converge, and count as they ended. "
            "See `fit_quality`.",
        )
    with_interval = tables["parameter_recovery"].get("with_interval")
    if with_interval is not None and with_interval.min() < MIN_FRACTION_WITH_INTERVAL:
        yield ResultWarning(
            code="intervals_missing",
            message=f"Up to {1 - with_interval.min():.0%} of a parameter's estimates have no interval, being "
            "on a bound or a flat ridge. `coverage` counts only the others. With `fit.evidence` every "
            "estimate has one.",
        )
    if spec.sweep and "power" in tables and spec.repeat_count < DEFAULT_SWEEP_REPEATS:
        yield ResultWarning(
            code="few_repeats",
            message=f"Each power rests on {format_count(spec.repeat_count, 'simulated group')}, too few to "
            f"choose a design by. Set `repeats` to {DEFAULT_SWEEP_REPEATS} at least, and better 100.",
        )
