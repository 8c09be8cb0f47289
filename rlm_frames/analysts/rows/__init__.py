"""Model work on rows: many to a request, matched by id, and cached by value."""
