"""Measure the mandibular cortex on a panoramic radiograph. `pipeline.py` calls the steps in order."""
