"""The route stage: candidates in, matches and digests out."""
