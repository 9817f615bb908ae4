"""The `terms` signal: learned weights on words, their prefixes and their pairs."""
