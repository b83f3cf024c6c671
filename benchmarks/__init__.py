"""Time distal beside its fastest peers. Run `python -m benchmarks --help`."""

from benchmarks.blas import choose_kernels

# This must come before anything imports NumPy.
choose_kernels()
