"""Learning a deployed profile again with its judgements."""
