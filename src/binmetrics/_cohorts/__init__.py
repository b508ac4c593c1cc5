"""Comparisons between cohorts."""
