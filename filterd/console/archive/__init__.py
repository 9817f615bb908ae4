"""The archive: matches and digests with their whole documents, in SQLite, filled from Kafka."""
