"""Detectors for logs."""
