"""Charts, HTML and Markdown. Computes nothing."""
