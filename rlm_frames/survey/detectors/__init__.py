"""Detectors, each of which looks for one kind of fact."""
