"""Detectors for differences between groups, and for columns that vary together."""
