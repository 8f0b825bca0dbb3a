"""The observation distributions. A new one is a module here and an entry in `DISTRIBUTIONS`."""

from learnfit.language.observations.base import ObservationDistribution
from learnfit.language.observations.categorical import Bernoulli
from learnfit.language.observations.normal import CensoredNormal, Normal

# The functions that may be the second argument of `observe`. An array of probabilities is a `Categorical`.
DISTRIBUTIONS: dict[str, type[ObservationDistribution]] = {
    "bernoulli": Bernoulli,
    "normal": Normal,
    "censored_normal": CensoredNormal,
}
