"""What a result was made from, and whether data that is given again is the same."""
