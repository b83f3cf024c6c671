"""Rows under a measure, and the threaded sweep that turns them into matrices, neighbours and sums."""
