"""Training, and learning from judgements. Nothing here runs while documents are only scored."""
