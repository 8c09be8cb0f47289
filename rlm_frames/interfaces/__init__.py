"""What users call. These modules only adapt."""
