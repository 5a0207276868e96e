"""Model files and scoring, on NumPy alone."""
