"""Ways to cut a table into partitions, and what an analyst is told of each."""
