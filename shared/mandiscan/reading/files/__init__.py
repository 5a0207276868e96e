"""Paths, folders, archives and ordinary pictures."""
