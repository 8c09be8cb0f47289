"""Detectors for what can make an exact figure mislead."""
