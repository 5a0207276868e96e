"""Synthetic jaws with known truth."""
