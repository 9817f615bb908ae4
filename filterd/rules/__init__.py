"""Boolean rules: `syntax` reads them, `compiler` turns them into arrays, and `ruleset` runs them over a batch."""
