"""Non-metric multidimensional scaling."""
