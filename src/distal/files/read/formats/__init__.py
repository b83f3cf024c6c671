"""Formats that announce themselves. Each is one entry of `catalogue.FORMATS`."""
