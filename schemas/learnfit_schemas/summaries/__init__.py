"""The summary of each job kind. `Result.summary` holds one of these as plain JSON values.

Summaries are stored, and charts and reports are rebuilt from them, so every key is part of the store format:
a new key needs a default, and renaming one needs a migration.
"""

from learnfit_schemas.summaries.discover import DiscoverSummary
from learnfit_schemas.summaries.fit import FitSummary
from learnfit_schemas.summaries.recover import EquationRecoverySummary, RecoverSummary
from learnfit_schemas.summaries.simulate import SimulateSummary

type JobSummary = SimulateSummary | FitSummary | RecoverSummary | EquationRecoverySummary | DiscoverSummary
