"""What a model would have delivered from past documents, for the people who write its profiles."""
