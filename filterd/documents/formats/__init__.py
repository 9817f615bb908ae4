"""One reader for each format of documents. reader.py states their contract, and choice.py picks one for a file."""
