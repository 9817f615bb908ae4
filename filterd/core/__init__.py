"""What every other package builds on: records, errors, limits, settings, and how kernels are compiled."""
