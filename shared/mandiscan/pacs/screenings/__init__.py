"""Screening an archive: finding its panoramics and jaw scans, and feeding them to the intake."""
