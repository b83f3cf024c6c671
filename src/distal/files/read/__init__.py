"""From a file of any supported kind to a typed table. `reading` is the way in."""
