"""Querying an archive and retrieving from it, by DICOMweb or by DIMSE."""
