"""What can be done to a dataset. Each operation is declared once, for every interface."""
