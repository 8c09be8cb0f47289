"""Facts as sentences, for readers and for prompts."""
