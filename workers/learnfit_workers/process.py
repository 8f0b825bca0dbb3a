"""Process-wide setup. This module must not import numpy."""

import logging
import os

LOG_FORMAT = "%(asctime)s %(levelname)s [%(process)d] %(message)s"


def limit_thread_pools() -> None:
    """Limit numerical libraries to one thread, since work is parallel over processes.

    Call this before numpy is imported.
    """
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def configure_logging() -> None:
    logging.basicConfig(format=LOG_FORMAT, level=logging.WARNING)
    for name in ("learnfit_api", "learnfit_workers", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)
    # stamina's warning for each retry omits the cause, which the retrying code logs itself.
    logging.getLogger("stamina").setLevel(logging.ERROR)


def count_usable_cores() -> int:
    """Return the number of cores that this process may use, which Slurm or taskset may restrict."""
    return os.process_cpu_count() or 1
