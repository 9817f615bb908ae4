"""A streaming document filter that learns from a few examples and explains its matches. Import from `filterd.api`."""
