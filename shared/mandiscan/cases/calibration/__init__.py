"""A clinic's X-ray units, seen through its cases: whose scale waits, and whose looks wrong."""
