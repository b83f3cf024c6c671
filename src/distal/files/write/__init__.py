"""Results as files: tables, and trees for other programs."""
