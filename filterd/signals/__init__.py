"""The four kinds of evidence about a document: terms, phrases, word histogram and Slant vector."""
