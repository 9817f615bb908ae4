"""The numerical methods that training uses. They know nothing of profiles."""
