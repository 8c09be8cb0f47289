"""Facts as charts."""
