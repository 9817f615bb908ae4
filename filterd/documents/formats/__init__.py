"""One reader for each format of documents. Each takes a file's blocks and yields the outcome of every record."""
