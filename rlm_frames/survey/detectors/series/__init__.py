"""Detectors for values over time."""
