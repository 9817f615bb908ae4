"""A profile's settings, their one validator, and the TOML and topic files that they come from."""
