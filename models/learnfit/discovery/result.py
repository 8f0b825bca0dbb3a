"""The result of a discovery method, and the tables that both methods report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from learnfit.discovery.discovered_equation import DiscoveredEquation
from learnfit.discovery.equation_forms import EquationForm
from learnfit.discovery.scoring import FittedRule
from learnfit.discovery.term_library import TermLibrary
from learnfit.language.expressions import evaluate_expression
from learnfit.language.syntax import parse_expression
from learnfit.modelling.bind import BoundModel
from learnfit_schemas.warnings import ResultWarning

CURVE_POINT_COUNT = 51


@dataclass(frozen=True, eq=False)
class DiscoveryResult:
    """What either method returns to the discover job."""

    discovered: DiscoveredEquation
    tables: Mapping[str, pd.DataFrame]
    warnings: list[ResultWarning]
    # The name of the criterion in the column `score` of the table `candidates`.
    scored_by: str
    # The base model with the discovered rule, and the delta rule with the same mechanisms.
    bound_model: BoundModel
    delta_rule: FittedRule
    # The explained variance, for the method `sindy` only.
    r_squared: float | None = None


def build_candidates_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Sort `rows` by score, and flag the best equation for each number of terms."""
    table = pd.DataFrame(rows).sort_values("score", kind="stable", ignore_index=True)
    return table.assign(best_of_size=~table["n_terms"].duplicated())


def build_term_tables(
    library: TermLibrary,
    form: EquationForm,
    coefficient_columns: Mapping[str, np.ndarray],
    stability_columns: Mapping[str, np.ndarray],
) -> dict[str, pd.DataFrame]:
    """Return the tables `terms` and `stability`.

    `coefficient_columns` have one value for each term of `form`, and `stability_columns` for each term of
    `library`.
    """
    selected_indices = list(form.term_indices)
    stability = pd.DataFrame(
        {
            "term": [term.text for term in library.terms],
            "selected": np.isin(np.arange(len(library.terms)), selected_indices),
            **stability_columns,
        }
    )
    terms = stability.iloc[selected_indices].assign(**coefficient_columns).reset_index(drop=True)
    return {"terms": terms[["term", *coefficient_columns, *stability_columns]], "stability": stability}


def build_curve_table(
    discovered: DiscoveredEquation, library: TermLibrary, delta_rule: FittedRule
) -> pd.DataFrame:
    """Return the change in Q against Q for outcomes of 0 and 1, under `discovered` and `delta_rule`.

    `t` and any columns are at their medians. Points where the change is not finite are omitted.
    """
    grid = {
        "r": np.repeat([0.0, 1.0], CURVE_POINT_COUNT),
        "Q": np.tile(np.linspace(0, 1, CURVE_POINT_COUNT), 2),
    }
    medians = {name: np.median(values) for name, values in library.sample_points.items()}
    updates = {
        "discovered": evaluate_expression(parse_expression(discovered.text), medians | grid),
        "delta rule": np.median(delta_rule.estimates["alpha"]) * (grid["r"] - grid["Q"]),
    }
    frames = [pd.DataFrame({"rule": name, **grid, "step": update}) for name, update in updates.items()]
    table = pd.concat(frames, ignore_index=True)
    return table[np.isfinite(table["step"])].reset_index(drop=True)
