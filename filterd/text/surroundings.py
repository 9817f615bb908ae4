"""What the text around a word says about it: that it is part of a link, of a longer word, or of a line in capitals."""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, subroutine
from filterd.text import octets
from filterd.text.octets import in_range
from filterd.text.tokens import JOINED, UNSPACED, Tokens
from filterd.text.words import decode

_QUESTION_MARK, _SLASH, _EQUALS, _DOT, _HYPHEN, _LESS_THAN = map(ord, "?/=.-<")
_LONGEST_LINK = 500  # tokens
_NEARBY_BYTES = 60

_KOREAN_ENDINGS = tuple(map(ord, "이가은는을를의에엔와과도로만으부까보처나랑한께서마조밖뿐인일입였라측사"))
"""The first syllables of the particles and suffixes that follow a name."""
_SHORT_NAME = 2  # characters
_SHORTEST_LOANWORD = 4  # in katakana, as グループ after a company's name


@subroutine
def has_query(buffer: Array, start: int, end: int) -> bool:
    """Tell quickly whether these bytes may have a link with a query."""
    for at in range(start, end, octets.WIDTH):
        if in_range(buffer, at, 63, 63) & in_range(buffer, at + 1, 33, 255):
            return True
    return False


@subroutine
def is_in_query(tokens: Tokens, at: int) -> bool:
    """Tell whether a token follows the ? of a link, as in example.org/a?utm_source=twitter."""
    has_value = has_mark = False
    for after in range(at, max(at - _LONGEST_LINK, 0), -1):
        if tokens.flags[after] & (JOINED | UNSPACED) != JOINED:  # no field's first token is JOINED
            break
        code = tokens.codes[after - 1]
        has_value |= code == _EQUALS
        is_mark = code == _QUESTION_MARK and tokens.buffer[tokens.starts[after - 1]] == _QUESTION_MARK
        has_mark |= is_mark and tokens.starts[after] == tokens.ends[after - 1]
        if has_mark and (has_value or code == _SLASH):
            return True
    return False


@subroutine
def is_among_capitals(tokens: Tokens, segment: int, first: int, last: int) -> bool:
    """Tell whether the nearby words of the line are all in capitals too, so that these tokens' capitals say nothing."""
    start, end = np.int64(tokens.starts[first]), np.int64(tokens.ends[last])
    before = _case_of_line(tokens.buffer, start - 1, max(start - _NEARBY_BYTES, tokens.offsets[segment]) - 1, -1)
    after = _case_of_line(tokens.buffer, end, min(end + _NEARBY_BYTES, tokens.offsets[segment + 1]), 1)
    return bool(before >= 0 and after >= 0 and before + after > 0)


@subroutine
def is_in_code(tokens: Tokens, first: int, last: int, high: int) -> bool:
    """Tell whether capitals belong to someone else's code, as in AFL-CIO, WELL.L and a news agency's <MNST>."""
    if tokens.flags[first] & JOINED and tokens.codes[first - 1] == _LESS_THAN:
        return True
    goes_on = last + 2 < high and tokens.flags[last + 1] & tokens.flags[last + 2] & JOINED != 0
    return goes_on and tokens.codes[last + 1] in (_DOT, _HYPHEN) and 65 <= tokens.buffer[tokens.starts[last + 2]] <= 90


@subroutine
def _case_of_line(buffer: Array, start: Any, end: Any, step: Any) -> int:
    """Return the number of capitals up to the line's end, or -1 if there is a small letter or another script."""
    capitals = 0
    for at in range(start, end, step):
        if buffer[at] == 10:
            break
        if 97 <= buffer[at] <= 122 or 0xC3 <= buffer[at] != 0xE2:  # E2 starts quotation marks and dashes
            return -1
        capitals += 65 <= buffer[at] <= 90
    return capitals


@subroutine
def is_in_vietnamese(tokens: Tokens, segment: int, at: int) -> bool:
    """Tell whether a letter that only Vietnamese has is nearby: ơ, ư, or one of U+1E80 to U+1EFF."""
    buffer, start = tokens.buffer, np.int64(tokens.starts[at])
    low, high = tokens.offsets[segment], tokens.offsets[segment + 1] - 1
    for place in range(max(start - _NEARBY_BYTES, low), min(start + _NEARBY_BYTES, high)):
        lead, second = buffer[place], buffer[place + 1]
        if (lead == 0xE1 and 0xBA <= second <= 0xBB) or (lead == 0xC6 and second in (0xA1, 0xB0)):
            return True
    return False


@subroutine
def is_inside_word(tokens: Tokens, first: int, last: int, low: int, high: int) -> bool:
    """Tell whether a name in Korean or katakana is only a piece of a longer word, as 애플 is of 파인애플."""
    is_short = last - first < _SHORT_NAME
    if _is_hangul(_character(tokens, first)):
        if tokens.flags[first] & JOINED and _is_hangul(_character(tokens, first - 1)):
            return True
        after = _character(tokens, last + 1) if last + 1 < high and tokens.flags[last + 1] & JOINED else 0
        return is_short and _is_hangul(after) and after not in _KOREAN_ENDINGS
    for edge, step in ((first, -1), (last, 1)):
        more = _katakana_beyond(tokens, edge, step, low, high)
        if more and (is_short or more < _SHORTEST_LOANWORD):
            return True
    return False


@inlined
def _katakana_beyond(tokens: Tokens, edge: int, step: int, low: int, high: int) -> int:
    """Count, up to a loanword's length, the katakana that go on from one at a name's edge."""
    at = edge
    while abs(at - edge) < _SHORTEST_LOANWORD and low <= at + step < high and tokens.flags[max(at, at + step)] & JOINED:
        if not (_is_katakana(_character(tokens, at)) and _is_katakana(_character(tokens, at + step))):
            break
        at += step
    return abs(at - edge)


@subroutine
def _character(tokens: Tokens, at: int) -> int:
    start: Any = np.int64(tokens.starts[at])
    return decode(tokens.buffer, start)[0]


@subroutine
def _is_hangul(point: int) -> bool:
    return 0xAC00 <= point <= 0xD7A3


@subroutine
def _is_katakana(point: int) -> bool:
    return 0x30A1 <= point <= 0x30FA or point == 0x30FC or 0xFF66 <= point <= 0xFF9D
