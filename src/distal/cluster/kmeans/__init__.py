"""k-means: `kmeans` drives it, over `point_blocks`, with the kernels in `lloyd` and `elkan`."""
