"""Instances in from a PACS, and reports out."""
