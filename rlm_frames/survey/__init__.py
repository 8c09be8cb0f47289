"""Exact work on the rows: partitions, digests and findings. Knows nothing of models."""
