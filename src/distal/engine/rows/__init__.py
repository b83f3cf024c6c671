"""Rows as the engine holds them, and a file for each way of measuring them. `routes` lists those."""
