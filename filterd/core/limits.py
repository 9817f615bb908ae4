"""The limits on one document, and on how much of a user's value an error repeats."""

MAX_DOCUMENT_BYTES = 16 << 20
MAX_VALUES = 1_000_000  # decoded, each can take a hundred times its bytes
MAX_NESTING = 64
MAX_ID_LENGTH = 4096

TOO_LARGE = f"the record is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"
TOO_MANY_VALUES = f"the record has more than the limit of {MAX_VALUES:,} values in its lists and objects"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels"
NOT_UTF8 = "the text is not UTF-8; save it as UTF-8"

_LONGEST_QUOTE = 60


def quote(value: object) -> str:
    """Show a user's value in a message, cut short if it is long."""
    try:
        shown = repr(value[: _LONGEST_QUOTE + 1] if isinstance(value, str) else value)
    except (ValueError, RecursionError):  # thousands of digits, or of levels
        return "(a value too large to show)"
    return shown if len(shown) <= _LONGEST_QUOTE else shown[:_LONGEST_QUOTE] + "…"
