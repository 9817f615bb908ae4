"""TREC's files of judgements and of runs."""
