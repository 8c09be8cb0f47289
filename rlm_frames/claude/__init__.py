"""The only way out of the process: requests to Claude, under a budget."""
