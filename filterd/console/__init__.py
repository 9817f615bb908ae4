"""`filterd console`: live profiles, their HTTP API, and pages for people. It is off the matching path."""
