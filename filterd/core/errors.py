"""The errors that users are meant to read."""


class FilterdError(Exception):
    """The job cannot be done. The message names the place, the cause and, where there is one, the remedy."""


class BadRecord(FilterdError):
    """One record cannot be used. The caller reports it with its place and goes on with the rest."""
