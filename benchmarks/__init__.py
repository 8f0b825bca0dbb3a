"""Benchmarks of speed and accuracy. Run one with `python -m benchmarks.NAME`."""

from learnfit_workers.process import limit_thread_pools

# The CPU time of idle BLAS threads would otherwise count towards whatever is being timed.
limit_thread_pools()
