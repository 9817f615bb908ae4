"""From documents to arrays of word codes."""
