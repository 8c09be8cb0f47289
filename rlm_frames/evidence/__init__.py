"""What a result rests on: facts, the ledger of queries, steps, and the check on claims."""
