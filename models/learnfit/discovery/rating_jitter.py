"""The noise that is added to ratings before the rating filter fits them, and the limits of censoring.

The filter's likelihood is a density, which is unbounded where ratings are predicted exactly. That happens
without noise, and on a coarse scale, where a model that merely repeats the last rating would win.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from learnfit.core.random_streams import create_random_stream
from learnfit.data.trials import Trials

RATING_JITTER_SD = 0.002
# Ratings within this distance of 0 or 1 are always censored, so that they remain so with the normal jitter.
MIN_CENSORING_MARGIN = 0.005
MAX_SCALE_STEP = 0.5
# A participant has a coarse scale of their own if at most this fraction of their ratings are distinct.
MAX_DISTINCT_FRACTION = 0.5


def add_rating_jitter(trials: Trials, seed: int) -> Trials:
    """Return `trials` with jittered ratings.

    A rating stands for the interval of reports that round to it. It is drawn uniformly from that interval,
    or censored if it is an end of the scale. All ratings get normal noise as well.
    """
    ratings, steps = trials.values["rating"], _find_scale_steps(trials)
    jitter = []
    for participant, step, (start, stop) in zip(
        trials.participants, steps, pairwise(trials.offsets), strict=True
    ):
        rng = create_random_stream(seed, "jitter", participant)
        is_interior = (ratings[start:stop] > 0) & (ratings[start:stop] < 1)
        normal_noise = rng.normal(0, RATING_JITTER_SD, stop - start)
        jitter.append(normal_noise + is_interior * rng.uniform(-step / 2, step / 2, stop - start))
    return replace(trials, values=trials.values | {"rating": ratings + np.concatenate(jitter)})


def find_censoring_margin(trials: Trials) -> float:
    """Return the distance from 0 or 1 within which a rating is censored: half the typical step."""
    return round(max(float(np.median(_find_scale_steps(trials))) / 2, MIN_CENSORING_MARGIN), 3)


def _find_scale_steps(trials: Trials) -> np.ndarray:
    """Return the step of the scale that each participant used, which is about 0 for continuous ratings."""
    ratings = np.where(trials.skipped, np.nan, trials.values["rating"]).round(6)
    steps = np.full(len(trials.participants), _find_smallest_gap(ratings[np.isfinite(ratings)]))
    for index, own_ratings in enumerate(np.split(ratings, trials.offsets[1:-1])):
        observed = own_ratings[np.isfinite(own_ratings)]
        if 0 < len(np.unique(observed)) <= MAX_DISTINCT_FRACTION * len(observed):
            steps[index] = _find_smallest_gap(observed)
    return steps


def _find_smallest_gap(ratings: np.ndarray) -> float:
    return min(float(np.diff(np.union1d(ratings, [0, 1])).min()), MAX_SCALE_STEP)
