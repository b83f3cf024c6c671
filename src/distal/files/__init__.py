"""Reading tables, writing results, and saved models."""
