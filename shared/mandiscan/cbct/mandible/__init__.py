"""Find the mandible in a scan, and flatten its arch."""
