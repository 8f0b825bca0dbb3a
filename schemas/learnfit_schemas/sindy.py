"""The options of the discovery method `sindy`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from learnfit_schemas.options import Options

_DECAY_TERMS = [f"exp(-t/{trials})" for trials in (10, 20, 30)]
# A regression's intervals cannot allow for a free parameter inside a term, so the decays are fixed.
INSTRUMENTAL_TERMS = [
    *("1", "Q", "r", "Q**2", "r*Q", "Q**3", "r*Q**2"),
    *(f"{factor}*{decay}" for decay in _DECAY_TERMS for factor in ("Q", "r")),
]
PAPER_TERMS = [
    *("Q", "r", "t", "Q**2", "t**2", "r*Q", "Q*t", "r*t", *_DECAY_TERMS),
    *(f"{factor}*{decay}" for decay in _DECAY_TERMS for factor in ("Q", "r", "t")),
]

# The two configurations of LaFollette et al. (2025). The default preset has the defaults of the fields.
PAPER_PRESETS: dict[str, dict[str, Any]] = {
    "paper_ratings": {
        "criterion": "model_residual",
        "ridge": 0.2,
        "normalise": True,
        "target": "change",
        "rows": "paper",
        "stop": "improvement",
    },
    "paper_simulations": {
        "criterion": "model_residual",
        "ridge": 0.05,
        "normalise": False,
        "target": "next",
        "rows": "adjacent",
        "stop": "r_squared",
    },
}


class SindyOptions(Options):
    """Sparse regression with pysindy. What is left out comes from the `preset`."""

    preset: Literal["instrumental", "paper_ratings", "paper_simulations"] = "instrumental"
    """`instrumental` corrects for noise in the ratings, by instrumental variables. The others are the least
    squares of LaFollette et al. (2025), with their settings for people's ratings or for simulated agents."""
    optimiser: Literal["ssr", "stlsq"] = "ssr"
    """Stepwise sparse regression, or sequentially thresholded least squares."""
    criterion: Literal["model_residual", "coefficient_value"] = "model_residual"
    """Which term SSR drops next: the one that reduces the error least, or has the smallest coefficient."""
    threshold: float = Field(0.05, ge=0, le=1e6)
    """STLSQ drops each term whose coefficient, on the term's own scale, is below this."""
    ridge: float = Field(0, ge=0, le=1e6)
    """The optimiser's ridge penalty. Under `instrumental` it affects only which terms are selected."""
    normalise: bool = True
    """Whether SSR scales each term to unit length first."""
    target: Literal["change", "next"] = "change"
    """Regress the change in the rating, or the next rating. `terms` then has the coefficients of that."""
    rows: Literal["paper", "adjacent"] = "adjacent"
    """`adjacent` pairs only the ratings of successive trials. `paper` puts 0.5 in front, closes the gaps left
    by missing ratings, counts `t` from 0, and ends on a row that repeats the last change, at r = t = −1."""
    last: int | None = Field(None, ge=2, le=100_000)
    """The number of each participant's final ratings to regress on. Unlike `data.where`, this keeps `t`
    and the rating before them."""
    stop: Literal["bic", "improvement", "r_squared"] = "bic"
    """`bic` selects the terms with the best penalised score, and needs the preset `instrumental`.
    Otherwise, going up from one term, SSR stops where another would improve the squared error by less than
    `improvement`, or at the first equation that reaches `r_squared` on a held-out participant.
    That threshold is lowered in steps of 0.01 until one does."""
    improvement: float = Field(0.05, ge=0, lt=1)
    r_squared: float = Field(0.9, gt=0, le=1)
    ensemble: bool = False
    """Keep the terms that at least half of the job's `resamples` select, at their median coefficients."""
    null_runs: int = Field(20, ge=10, le=1000)
    """Simulated studies of matched delta-rule learners under each of the null check's two kinds of noise."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return PAPER_PRESETS.get(str(value.get("preset")), {}) | value

    @model_validator(mode="after")
    def _validate_preset_options(self) -> Self:
        if self.is_instrumental and self.rows == "paper":
            raise ValueError('"rows": "paper" biases the coefficients, and needs "preset": "paper_ratings".')
        if not self.is_instrumental and self.stop == "bic":
            raise ValueError(f'"stop": "bic" needs "preset": "instrumental", not "{self.preset}".')
        return self

    @property
    def is_instrumental(self) -> bool:
        return self.preset not in PAPER_PRESETS


def get_sindy_defaults(options: Any) -> dict[str, Any]:
    """Return the defaults of a discovery's own fields, given the unvalidated value of its field `sindy`."""
    preset = options.get("preset") if isinstance(options, dict) else getattr(options, "preset", None)
    defaults = {"terms": INSTRUMENTAL_TERMS, "resamples": 40, "sindy": {}}
    return defaults | {"terms": PAPER_TERMS, "mechanisms": []} if str(preset) in PAPER_PRESETS else defaults
