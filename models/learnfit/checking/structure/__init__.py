"""Tests of whether an unmatched column is a pair, a reset, forced trials or forgone outcomes."""
