"""NIfTI and NRRD: a whole scan in one file, with no patient's details."""
