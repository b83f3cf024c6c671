"""Permutation tests on distances: PERMANOVA, dispersion, ANOSIM and Mantel."""
