"""Cohort tables, and the training and evaluation of classifiers on them."""
