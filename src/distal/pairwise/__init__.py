"""A formula as a register tile: its variants, its plan, and the sinks that reduce it. No measure is known by name."""
