"""Print the tables of docs/papers.md from the results in an output directory.

Each `iter_*_rows` function takes the directory of one analysis, and yields rows as {column name: cell}.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

type Row = dict[str, object]

MODULATED_MODEL = "rl_habit alpha modulated"
RIVAL_MODELS = ["rl_habit alpha by condition", "rl_habit epsilon modulated"]
TIE_TOLERANCE = 1e-6
# The ranges of trial counts, with both ends included, over which equation recovery is averaged.
TRIAL_COUNT_RANGES = [(5, 25), (30, 50), (55, 75), (80, 100)]


def print_figures(output_directory: Path) -> None:
    """Print, as Markdown, every table for which `output_directory` holds at least one result."""
    # The title, a glob pattern for the analyses, and the function that yields the rows of one analysis.
    tables = [
        ("Equation recovery", "simulated/equations", iter_equation_recovery_rows),
        ("Noise: exact forms by the number of trials", "simulated/noise", iter_noise_rows),
        ("SINDy", "ratings/*_sindy*", iter_sindy_rows),
        ("Five models", "ratings/*_models", iter_model_comparison_rows),
        ("Best model, % of participants", "ratings/*_models*", iter_best_model_rows),
        ("Robustness of the ratings", "ratings/*_robustness", iter_robustness_rows),
        ("Robustness of the rule swap", "rule_swap/*", iter_robustness_rows),
        ("Rule swap: swapped minus original", "rule_swap/*", iter_rule_swap_rows),
        ("Model family: modulated alpha minus each rival, by AIC", "goals/*_family", iter_family_rows),
        ("Accuracy, and simulations from the best fits", "goals/*_family", iter_accuracy_rows),
        ("Model recovery by AIC", "goals/*_recovery", iter_model_recovery_rows),
        ("Parameter recovery, Spearman's rho", "goals/*_recovery", iter_parameter_recovery_rows),
    ]
    for title, pattern, iter_rows in tables:
        directories = [path.parent for path in sorted(output_directory.glob(f"{pattern}/result.json"))]
        rows = [
            {"Analysis": directory.name} | row for directory in directories for row in iter_rows(directory)
        ]
        if rows:
            print_markdown_table(title, pd.DataFrame(rows).fillna(""))


def print_markdown_table(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n")
    for cells in (table.columns, ["---"] * len(table.columns), *table.to_numpy()):
        print(f"| {' | '.join(map(str, cells))} |")


def read_table(directory: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(directory / f"{name}.csv")


def read_summary(directory: Path) -> dict[str, Any]:
    return json.loads((directory / "result.json").read_bytes())["summary"]


def pivot_by_model(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the values of `column` as a frame [participants, models]."""
    return table.pivot(index="participant", columns="model", values=column)


def compute_win_rates(scores: pd.DataFrame) -> pd.Series:
    """Return the proportion of rows in which each column of `scores` is lowest. Ties split evenly."""
    is_best = scores.sub(scores.min(axis=1), axis=0) < TIE_TOLERANCE
    return is_best.div(is_best.sum(axis=1), axis=0).mean()


def read_difference(directory: Path, criterion: str, model: str, other: str) -> pd.Series:
    """Return `mean`, `lower`, `upper` and Wilcoxon's `p_value` for `criterion` of `model` minus `other`."""
    differences = read_table(directory, "differences").set_index(["criterion", "model", "other"])
    differences = differences[["mean", "lower", "upper", "p_value"]]
    if (criterion, model, other) in differences.index:
        return differences.loc[criterion, model, other]
    # The table has each pair in only one order.
    mean, lower, upper, p_value = differences.loc[criterion, other, model]
    return pd.Series({"mean": -mean, "lower": -upper, "upper": -lower, "p_value": p_value})


def format_difference(difference: pd.Series) -> str:
    return f"{difference['mean']:+.1f} ({difference['lower']:+.1f} to {difference['upper']:+.1f})"


def iter_equation_recovery_rows(directory: Path) -> Iterator[Row]:
    runs = read_table(directory, "equation_runs")
    forms = read_table(directory, "equation_forms")
    has_square = runs["terms"].str.split(", ").map(lambda terms: "Q**2" in terms)
    for row in read_table(directory, "equation_recovery").itertuples():
        rule_forms = forms[forms["generated_by"] == row.generated_by]
        yield {
            "Rule": row.generated_by,
            "Exact": f"{row.exact:.0%} ({row.lower:.0%} to {row.upper:.0%})",
            "With Q²": f"{has_square[runs['generated_by'] == row.generated_by].mean():.0%}",
            "Forms": "; ".join(f"`{form.terms}` {form.share:.0%}" for form in rule_forms.itertuples()),
        }


def iter_noise_rows(directory: Path) -> Iterator[Row]:
    recovery = read_table(directory, "equation_recovery")
    exact_rates = recovery.pivot(index="trials", columns="generated_by", values="exact")
    for rule, rates in exact_rates.assign(all=exact_rates.mean(axis=1)).items():
        yield {
            "Rule": rule,
            **{f"{low}–{high}": f"{rates.loc[low:high].mean():.0%}" for low, high in TRIAL_COUNT_RANGES},
            "r with trials": f"{rates.corr(rates.index.to_series()):.2f}",
        }


def iter_sindy_rows(directory: Path) -> Iterator[Row]:
    coefficients = read_table(directory, "terms").set_index("term")["coefficient"]
    yield {
        "Equation": " ".join(f"{coefficient:+.4f} {term}" for term, coefficient in coefficients.items()),
        "R²": f"{read_summary(directory)['r_squared']:.3f}",
    }


def iter_model_comparison_rows(directory: Path) -> Iterator[Row]:
    for row in read_table(directory, "comparison").itertuples():
        difference = ""
        if row.model != "qqw":
            difference = format_difference(read_difference(directory, "bic", "qqw", row.model))
        yield {
            "Model": f"`{row.model}`",
            "Summed BIC": f"{row.bic:,.0f}",
            "`qqw` minus it": difference,
            "pxp": f"{row.pxp:.2f}",
        }


def iter_best_model_rows(directory: Path) -> Iterator[Row]:
    fits = read_table(directory, "fits")
    scores_by_criterion = {"BIC": pivot_by_model(fits, "bic"), "likelihood": pivot_by_model(fits, "nll")}
    if "held_out_nll" in fits:
        held_out_nll = pivot_by_model(fits, "held_out_nll")
        held_out_counts = pivot_by_model(read_table(directory, "cross_validation"), "n_held_out")
        penalty = pivot_by_model(fits, "n_parameters") * held_out_counts.transform("log")
        scores_by_criterion["held-out BIC"] = 2 * held_out_nll + penalty
        scores_by_criterion["held-out likelihood"] = held_out_nll
    for criterion, scores in scores_by_criterion.items():
        win_rates = compute_win_rates(scores)
        yield {
            "By": criterion,
            **{f"`{model}`": f"{100 * win_rates[model]:.1f}" for model in fits["model"].unique()},
            "`qqw` beats `rw`": f"{100 * compute_win_rates(scores[['qqw', 'rw']])['qqw']:.1f}",
        }


def iter_rule_swap_rows(directory: Path) -> Iterator[Row]:
    fits = read_table(directory, "fits")
    totals = read_table(directory, "comparison").set_index("model")[["nll", "bic"]]
    total_difference = totals.loc["swapped"] - totals.loc["original"]
    bic = pivot_by_model(fits, "bic")
    row: Row = {
        "Summed 2 × nll": f"{2 * total_difference['nll']:+,.0f}",
        "Summed BIC": f"{total_difference['bic']:+,.0f}",
        "Mean BIC": format_difference(read_difference(directory, "bic", "swapped", "original")),
        "People better swapped": f"{(bic['swapped'] < bic['original']).sum()} of {len(bic)}",
        "Runaways": fits.query("model == 'swapped'")["runaway"].sum(),
    }
    if "qqw" in bic:
        row["No trace: mean BIC, qqw minus rw"] = format_difference(
            read_difference(directory, "bic", "qqw", "rw")
        )
    yield row


def iter_robustness_rows(directory: Path) -> Iterator[Row]:
    summary = read_summary(directory)
    robustness = summary["robustness"]
    evidence = read_table(directory, "robustness").set_index(["mechanism", "model"])["log_evidence"]
    probability = robustness["winner_probability"] or summary["winner_probability"]
    final = evidence["+".join(robustness["mechanisms"]) or "none"]
    rivals = final.drop(robustness["winner"]).sort_values(ascending=False)
    yield {
        "As listed": f"{summary['winner']} ({summary['winner_probability']:.2f})",
        "Needed": ", ".join(f"`{name}`" for name in robustness["mechanisms"]) or "None",
        "With them": f"{robustness['winner']} ({probability:.2f})",
        "Deficits": ", ".join(f"{name} {final.max() - value:,.0f}" for name, value in rivals.items()),
    }


def iter_family_rows(directory: Path) -> Iterator[Row]:
    aic = read_table(directory, "comparison").set_index("model")["aic"].sort_values()
    parameters = read_table(directory, "parameters")
    omega = parameters.query("model == @MODULATED_MODEL and parameter == 'omega'")["estimate"]
    row: Row = {
        "Best": aic.index[0],
        "Second": aic.index[1],
        "Best by condition": aic.filter(like="by condition").index[0],
        "omega (SE)": f"{omega.mean():.2f} ({omega.sem():.2f})",
    }
    # With more than six models, the table `differences` compares each with the winner only.
    if read_summary(directory)["winner"] == MODULATED_MODEL:
        for rival in RIVAL_MODELS:
            difference = read_difference(directory, "aic", MODULATED_MODEL, rival)
            row[rival] = f"{format_difference(difference)}, p = {difference['p_value']:.1g}"
    yield row


def iter_accuracy_rows(directory: Path) -> Iterator[Row]:
    checks = read_table(directory, "predictive_check").query("statistic == 'accuracy' and condition != 'all'")
    for condition, condition_checks in checks.groupby("condition"):
        row: Row = {"Condition": condition, "Agents": f"{condition_checks['observed'].iloc[0]:.2f}"}
        for check in condition_checks.itertuples():
            row[check.model] = f"{check.predicted:.2f} ({check.lower:.2f} to {check.upper:.2f})"
        yield row


def iter_model_recovery_rows(directory: Path) -> Iterator[Row]:
    """Compare two models at a time, as the paper does. The table `confusion` compares all three at once."""
    fits = read_table(directory, "fits")
    aic = fits.pivot(index=["generated_by", "repeat", "participant"], columns="model", values="aic")
    for rival in RIVAL_MODELS:
        pair = [MODULATED_MODEL, rival]
        recovery_rates = {model: compute_win_rates(aic.loc[model, pair])[model] for model in pair}
        yield {
            "Rival": rival,
            "Modulated alpha recovered": f"{recovery_rates[MODULATED_MODEL]:.0%}",
            "Rival recovered": f"{recovery_rates[rival]:.0%}",
        }


def iter_parameter_recovery_rows(directory: Path) -> Iterator[Row]:
    recovery = read_table(directory, "parameter_recovery").query("generated_by == model == @MODULATED_MODEL")
    yield {f"`{row.parameter}`": f"{row.spearman_r:.2f}" for row in recovery.itertuples()}
