"""`doctor`: the check of a set-up."""
