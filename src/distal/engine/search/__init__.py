"""The nearest rows, and the rows within a radius: by a sweep, or by a shortcut that gives the same answer."""
