"""Formats that announce themselves. Each is one entry of `known.FORMATS`."""
