"""DICOM headers, pixels and geometry."""
