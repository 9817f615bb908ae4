"""From signals and rules to scored, explained matches. It knows no file, broker or clock."""
