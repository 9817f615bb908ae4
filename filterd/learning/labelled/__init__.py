"""Training from fully judged documents."""
