"""The match stage: documents in, candidates out."""
