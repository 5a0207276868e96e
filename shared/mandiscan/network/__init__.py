"""Connections to other systems: which a clinic may open, and how long and how large they may be."""
