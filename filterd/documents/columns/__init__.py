"""Batches of documents as columns, and reading JSON Lines into them without an object for each document."""
