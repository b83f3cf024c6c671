"""Trees and partitions of any source of distances, and the measures of their quality."""
