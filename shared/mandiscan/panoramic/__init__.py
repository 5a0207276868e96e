"""Measure the mandibular cortex on a panoramic radiograph. `pipeline.py` calls the steps in order."""

# Raised when a change to the tracing or to HAC would invalidate trained models.
FEATURES_VERSION = 1
