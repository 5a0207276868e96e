"""A whole copy of a running service, and the way back."""
