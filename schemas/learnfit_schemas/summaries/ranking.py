"""How a fit or a recovery study ranked its models."""

from typing import Literal

from learnfit_schemas.problems import Document

type Criterion = Literal["bic", "log_evidence"]
type EvidenceBasis = Literal["priors", "group_distributions"]


class RankingSummary(Document):
    """In a sweep, these fields describe the design with the most trials."""

    ranked_by: Criterion
    ranking_rule: str | None = None
    """`random_effects`, `summed_evidence` or `leave_one_out`."""
    evidence_basis: EvidenceBasis | None = None
    """Over what the log evidence integrates the parameters. Null if there is no log evidence."""
    unstated_priors: dict[str, list[str]] = {}
    """Each model's parameters without a stated prior, if they ruled out evidence under the priors."""
