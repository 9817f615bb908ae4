"""From users' files and records to Documents."""
