"""Visa's signals, over Weibull-quantised word codes: the word histogram and the Slant sentence vector."""
