"""Training from keywords, a description or a few examples, and an unlabelled background."""
