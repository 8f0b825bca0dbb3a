"""The plan of each job kind."""

from typing import Any

from learnfit.core.plan import Plan
from learnfit.data.sources import Sources
from learnfit.jobs.discover.plan import plan_discover
from learnfit.jobs.fit.plan import plan_fit
from learnfit.jobs.outcome import JobOutcome
from learnfit.jobs.recover.plan import plan_recover
from learnfit.jobs.simulate.plan import plan_simulate
from learnfit_schemas.discover import DiscoverSpec
from learnfit_schemas.fit import FitSpec
from learnfit_schemas.jobs import JobSpec
from learnfit_schemas.recover import RecoverSpec
from learnfit_schemas.simulate import SimulateSpec


def plan_job(spec: JobSpec, sources: Sources) -> Plan[JobOutcome[Any]]:
    """Validate `spec` against the catalogue and the tables in `sources`, and return its plan."""
    match spec:
        case SimulateSpec():
            return plan_simulate(spec, sources)
        case FitSpec():
            return plan_fit(spec, sources)
        case RecoverSpec():
            return plan_recover(spec, sources)
        case DiscoverSpec():
            return plan_discover(spec, sources)
