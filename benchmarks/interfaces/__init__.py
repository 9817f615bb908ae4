"""Every feature through every interface, on a small and a large input, beside the last release."""
