"""A model's work on rows: labels, fields, scores, estimates and summaries."""
