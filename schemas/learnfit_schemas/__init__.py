"""The wire contract: job specs, summaries, documents and errors. It depends on pydantic only."""

lazy from learnfit_schemas.discover import DiscoverSpec
lazy from learnfit_schemas.fit import FitSpec
lazy from learnfit_schemas.jobs import JobSpec, parse_spec
lazy from learnfit_schemas.recover import RecoverSpec
lazy from learnfit_schemas.simulate import SimulateSpec

__all__ = ["DiscoverSpec", "FitSpec", "JobSpec", "RecoverSpec", "SimulateSpec", "parse_spec"]
