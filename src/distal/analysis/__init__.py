"""What drove the distances, whether they are a metric, and how they lie in a plane."""
