"""The steps from a record's bytes to its fields: size, parsing, envelopes, which key holds what, and the values."""
