"""Saved models. docs/models.md gives the format."""
