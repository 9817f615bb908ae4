"""Metrics of how well the model still fits: its precision by feedback, and the stream's drift."""
