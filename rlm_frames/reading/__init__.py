"""Sources in, a Dataset out. Knows nothing of models."""
