"""From a traced formula to machine code. Nothing here knows a measure by name."""
