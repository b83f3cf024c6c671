"""Matrices of distances on disk, written and read in bounded memory."""
