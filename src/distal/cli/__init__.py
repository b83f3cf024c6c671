"""The command line: a thin adapter from flags to `fit` and its results."""
