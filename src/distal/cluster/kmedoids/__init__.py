"""k-medoids: `kmedoids` drives it, with the kernels in `swaps` and `betting`."""
