"""Pictures and documents made from a result."""
