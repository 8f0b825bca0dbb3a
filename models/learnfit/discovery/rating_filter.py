"""The Kalman filter that replaces the catalogue's `rating` in a discovery.

The filter feeds each rating's error back into the value. `modelling.mechanisms` rewrites only the `observe`
statement, and would leave that feedback inconsistent, so the filter places the mechanisms itself.

An outlier's error carries forward like any other. Real raters often leave the slider in place and then jump,
and a filter that discounted the jumps would lose track of them and have a much lower evidence.
"""

import re
from functools import cache, lru_cache
from pathlib import Path
from string import Template

import yaml

from learnfit import catalogue
from learnfit_schemas.definitions import Definition

# The filter's parameter `start` is the mechanism `initial_value`.
FILTER_MECHANISMS = ("forgetting", "report_mapping", "outliers")
_FORGETTING_STATEMENT = "if missing(reward):\n    Q += forgetting * (start - Q)"


@cache
def _load_filter_template() -> Definition:
    text = (Path(__file__).parent / "rating_filter.yaml").read_text(encoding="utf-8")
    return Definition.model_validate(yaml.safe_load(text))


@lru_cache(maxsize=64)
def build_rating_filter(mechanisms: tuple[str, ...], censoring_margin: float) -> Definition:
    """Return the filter with `mechanisms`, censored within `censoring_margin` of 0 and 1."""
    template = _load_filter_template()
    has_forgetting, has_mapping, has_outliers = (name in mechanisms for name in FILTER_MECHANISMS)
    trial = Template(template.trial).substitute(
        low=f"{censoring_margin:g}",
        high=f"{1 - censoring_margin:g}",
        forgetting_statement=_FORGETTING_STATEMENT * has_forgetting,
        report="report_curve(Q, report_offset, report_slope, 0, 1)" if has_mapping else "Q",
        outliers_argument=", outliers=outliers" * has_outliers,
    )
    parameters = dict(template.parameters)
    for name in FILTER_MECHANISMS:
        if name in mechanisms:
            parameters |= catalogue.load_mechanism(name).parameters
    without_blank_lines = re.sub(r"\n *(?=\n)", "", trial)
    return template.model_copy(update={"trial": without_blank_lines, "parameters": parameters})
