"""Distances between strings, which are compared by their code points."""
