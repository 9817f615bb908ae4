"""Reading what users bring: documents in every format, profiles, topic files, qrels and runs."""
