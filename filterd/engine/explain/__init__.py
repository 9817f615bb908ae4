"""Why one document does or does not match one profile."""
