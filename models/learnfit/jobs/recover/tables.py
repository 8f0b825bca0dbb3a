"""A recover job's tables: the statistics of all studies, and rows for each agent."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from learnfit.core.long_tables import build_long_table
from learnfit.core.plan import BatchOutput
from learnfit.core.result import TableSource
from learnfit.core.statistics import estimate_proportion
from learnfit.jobs.recover.studies import Study
from learnfit.jobs.recover.study_fitter import StudyFitter

# The table `parameter_recovery` exists with these columns even if it has no rows.
_PARAMETER_RECOVERY_COLUMNS = [
    "generated_by",
    "model",
    "parameter",
    "pearson_r",
    "spearman_r",
    "bias",
    "rmse",
    "coverage",
]


def add_study_labels(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return `table` with the sweep's columns and `generated_by` prepended."""
    labels = study.design_point.labels | {"generated_by": study.generator.name}
    return pd.concat([pd.DataFrame(labels, index=table.index), table], axis=1)


def build_summary_tables(studies: Sequence[Study], outputs: Iterable[BatchOutput]) -> dict[str, pd.DataFrame]:
    """Concatenate the `outputs` of `summarise_study`, and derive the tables `power` and `inversion`."""
    chunks: dict[str, list[pd.DataFrame]] = {"parameter_recovery": []}
    for study, output in zip(studies, outputs, strict=True):
        for name, table in (output | _build_power_table(study, output)).items():
            chunks.setdefault(name, []).append(add_study_labels(table, study))
    swept_names = list(studies[0].design_point.labels)
    if not chunks["parameter_recovery"]:
        chunks["parameter_recovery"] = [pd.DataFrame(columns=swept_names + _PARAMETER_RECOVERY_COLUMNS)]
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in chunks.items()}
    return tables | {"inversion": _build_inversion_table(tables["confusion"], swept_names)}


def _build_power_table(study: Study, output: BatchOutput) -> dict[str, pd.DataFrame]:
    """Return the study's `power` table, or nothing if its generating model was not compared with another.

    Power is the proportion of decisive wins. `ahead` is that of wins by any margin.
    """
    if "group_confusion" not in output:
        return {}
    confusion = output["group_confusion"]
    rows = confusion[confusion["selected"] == study.generator.name].reset_index(drop=True)
    if not len(rows):
        return {}
    intervals = [
        estimate_proportion(np.round(decisive * count), count).to_columns("power")
        for decisive, count in zip(rows["decisive"], rows["n"], strict=True)
    ]
    power = pd.concat([rows[["criterion"]], pd.DataFrame(intervals), rows[["decisive", "n"]]], axis=1)
    return {"power": power.assign(total_trials=study.group_trial_count, ahead=rows["share"])}


def _build_inversion_table(confusion: pd.DataFrame, swept_names: list[str]) -> pd.DataFrame:
    """Return the probability of each generating model given the selected one, under a uniform prior."""
    by_selection = confusion.groupby([*swept_names, "criterion", "selected"], sort=False)
    agent_counts = by_selection["n"].transform("min")
    counts = confusion["share"] * agent_counts
    totals = by_selection["share"].transform("sum") * agent_counts
    proportions = [
        estimate_proportion(count, total).to_columns("share")
        for count, total in zip(counts, totals, strict=True)
    ]
    return confusion.assign(**pd.DataFrame(proportions), n=totals)


def build_agent_tables(
    fitters: Sequence[StudyFitter], outputs: Sequence[Sequence[BatchOutput]]
) -> dict[str, TableSource]:
    """Return the tables with rows for each agent. Each is built lazily, one chunk for each batch."""

    def iterate_chunks(
        build_chunk: Callable[[StudyFitter, BatchOutput], pd.DataFrame],
    ) -> Iterator[pd.DataFrame]:
        for fitter, study_outputs in zip(fitters, outputs, strict=True):
            for output in study_outputs:
                yield add_study_labels(build_chunk(fitter, output), fitter.study)

    return {
        "recovered": partial(iterate_chunks, _build_recovered_chunk),
        "generated": partial(iterate_chunks, _build_generated_chunk),
        "fits": partial(iterate_chunks, _build_fits_chunk),
    }


def _build_agent_rows(
    output: BatchOutput, column_labels: Mapping[str, Sequence[str]], values: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """Return a row for each agent in `output` and each column of the arrays in `values`."""
    agent_labels = {"repeat": output["repeat"], "participant": pd.array(output["participant"], "str")}
    return build_long_table(
        [agent_labels, {name: pd.array(labels, "str") for name, labels in column_labels.items()}], values
    )


def _build_recovered_chunk(fitter: StudyFitter, output: BatchOutput) -> pd.DataFrame:
    true_values = np.full(output["estimate"].shape, np.nan)
    for index in range(len(fitter.free_parameters)):
        if (column := fitter.get_true_values(output["true"], index)) is not None:
            true_values[:, index] = column
    labels = {
        "model": [model_name for model_name, _ in fitter.free_parameters],
        "parameter": [parameter.name for _, parameter in fitter.free_parameters],
    }
    estimates = {name: output[name] for name in ("estimate", "lower", "upper", "at_bound")}
    return _build_agent_rows(output, labels, {"true": true_values} | estimates)


def _build_generated_chunk(fitter: StudyFitter, output: BatchOutput) -> pd.DataFrame:
    return _build_agent_rows(
        output, {"parameter": list(fitter.study.parameter_sources)}, {"value": output["true"]}
    )


def _build_fits_chunk(fitter: StudyFitter, output: BatchOutput) -> pd.DataFrame:
    values = {name: output[name] for name in ("nll", *fitter.recorded_criteria, "converged")}
    return _build_agent_rows(output, {"model": fitter.model_names}, values)
