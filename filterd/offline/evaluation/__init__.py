"""TREC's measures of ranking and filtering, and their tables and plots."""
