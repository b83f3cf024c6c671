"""Hierarchical clustering: `linkage` picks among the algorithms here, and `tree` reads their result."""
