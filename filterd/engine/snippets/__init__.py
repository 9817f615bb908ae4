"""A short passage of a document that shows why it matched. It is text and offsets, and never markup."""
