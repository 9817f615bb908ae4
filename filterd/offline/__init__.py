"""Running a model over files, and measuring the result."""
