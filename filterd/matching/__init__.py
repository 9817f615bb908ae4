"""From signals and rules to scored, explained matches."""
