"""Log lines, read as records with templates."""
