"""The sentences of a methods paragraph that state what the method `sindy` did."""

from learnfit.discovery.instrumental_regression import BIAS_ALLOWANCE, MIN_SERIES_LENGTH
from learnfit.discovery.rating_regression import INITIAL_RATING
from learnfit.discovery.sindy import MIN_INCLUSION_PROPORTION, R_SQUARED_STEP
from learnfit_schemas.sindy import SindyOptions

PRESET_SUBJECTS = {"paper_ratings": "people's ratings", "paper_simulations": "simulated agents"}
CRITERION_DESCRIPTIONS = {
    "model_residual": "that reduced the error least",
    "coefficient_value": "with the smallest coefficient",
}


def describe_sindy_method(options: SindyOptions, resample_count: int) -> list[str]:
    """Return sentences on the rows, the estimator and the selection of terms under `options`."""
    target = "The change in the rating" if options.target == "change" else "The next rating"
    sentences = [
        f"{target} was regressed on the terms by sparse regression (SINDy; Brunton et al., 2016).",
        *_describe_rows(options),
        *_describe_estimator(options),
        *_describe_selection(options),
    ]
    if options.ensemble:
        sentences.append(
            f"Terms were retained if at least {MIN_INCLUSION_PROPORTION:.0%} of {resample_count:,} resamples "
            "of the participants selected them, at their median coefficients (Fasel et al., 2022)."
        )
    return sentences


def describe_sindy_checks(options: SindyOptions, resample_count: int, fold_count: int) -> list[str]:
    """Return sentences on the intervals, the stability, the null check and the held-out scores."""
    intervals = (
        "Intervals were t intervals from the variation between participants, given the selected terms."
        if options.is_instrumental
        else "Intervals were normal intervals with the standard errors of those resamples."
    )
    return [
        f"Each term's stability is the share of {resample_count:,} resamples of the participants that "
        "selected it.",
        intervals,
        f"As a null check, the selection was repeated on {2 * options.null_runs:,} simulated studies of "
        "delta-rule learners with each participant's estimates and outcomes: half with all noise in the "
        "report, and half with noise in the value as well.",
        "The equation was refitted as the update of a hidden value, and compared with standard rules on "
        f"participants who were held out in {fold_count} folds.",
    ]


def _describe_rows(options: SindyOptions) -> list[str]:
    if options.rows == "paper":
        pairing = (
            f"Each sequence of ratings began with an assumed rating of {INITIAL_RATING}, gaps were closed, "
            "trials were counted from 0, and a final row repeated the last change at r = t = −1."
        )
    else:
        pairing = "Only ratings on successive trials of one participant were paired, never across a reset."
    if options.last is None:
        return [pairing]
    return [pairing, f"Only each participant's last {options.last:,} ratings were regressed."]


def _describe_estimator(options: SindyOptions) -> list[str]:
    if not options.is_instrumental:
        exception = ", except as stated here" if _has_overrides(options) else ""
        return [
            f"The settings were those of LaFollette et al. (2025) for {PRESET_SUBJECTS[options.preset]}"
            f"{exception}.",
            "The rows of all participants were pooled in a least-squares regression, with no correction for "
            "noise in the ratings.",
        ]
    return [
        "Ratings of 0 and 1 were treated as censored, and replaced by their expectations under a censored "
        "normal regression for each participant. Trials were omitted if the ratings two and three trials "
        "earlier were both censored.",
        "Because the previous rating measures Q with noise, each term was instrumented by the same term at a "
        "prediction of Q from an exponential average of the outcomes. Non-linear terms were corrected for "
        "the estimated variance of that noise, and the correlation of successive residuals was removed.",
        "Coefficients were estimated for each participant by two-stage least squares, shrunk weakly toward "
        "the group's mean, and averaged.",
    ]


def _has_overrides(options: SindyOptions) -> bool:
    """Return whether `options` differ from their preset in the estimator or the selection."""
    return options != SindyOptions(preset=options.preset, last=options.last, null_runs=options.null_runs)


def _describe_selection(options: SindyOptions) -> list[str]:
    ridge = f"a ridge penalty of {options.ridge:g}" if options.ridge else "no ridge penalty"
    if options.ridge and options.is_instrumental:
        ridge += " that did not enter the reported coefficients"
    if options.optimiser == "stlsq":
        return [
            f"Sequentially thresholded least squares dropped coefficients below {options.threshold:g}, "
            f"with {ridge}."
        ]
    scaling = "terms scaled to unit length" if options.normalise else "unscaled terms"
    stopping_rules = {
        "bic": "Its equations were improved by adding and swapping terms, and the one with the lowest score "
        "was selected: the chi-squared statistic of the omitted terms' moments plus, for each term, "
        f"log(rows × candidate terms) + {BIAS_ALLOWANCE} × participants / "
        f"max(rows per participant, {MIN_SERIES_LENGTH}), and an allowance for any rounding of the ratings.",
        "improvement": "Going up from one term, the first equation was selected for which another term "
        f"reduced the squared error by less than {100 * options.improvement:g}%.",
        "r_squared": f"The sparsest equation with an R² of {options.r_squared:g} on one held-out participant "
        f"was selected; that threshold was lowered in steps of {R_SQUARED_STEP} until an equation met it.",
    }
    return [
        "Stepwise sparse regression repeatedly dropped the term "
        f"{CRITERION_DESCRIPTIONS[options.criterion]}, with {scaling} and {ridge}.",
        stopping_rules[options.stop],
    ]
