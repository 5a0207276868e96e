"""The HTTP API. It streams files to storage and never decodes a pixel."""
