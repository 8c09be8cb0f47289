"""Facts: small frozen records of numbers, which detectors and operations return."""
