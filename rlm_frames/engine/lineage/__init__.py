"""What the text of a query shows about its result, and whether its joins repeat rows."""
