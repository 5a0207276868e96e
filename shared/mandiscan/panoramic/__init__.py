"""Measure the mandibular cortex on a panoramic radiograph."""
