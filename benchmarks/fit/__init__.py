"""Fitting the constants of filterd/learning/tuned.py. Nothing here reads a test set."""
