"""The kinds of evidence about a document, and the scorer that sums them. Start at protocol.py."""
