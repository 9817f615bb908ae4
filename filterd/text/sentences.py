"""Where sentences start: a small state machine that the tokeniser steps once for each token or blank.

It is written plainly here and tabulated, because a table look-up costs the tokeniser no unpredictable branch.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

WORD = 1  # not punctuation or a symbol
UNSPACED = 2  # one character of a script that is written without spaces
NUMBER = 4  # starts with a digit
JOINED = 8  # no space parts it from the token before
SENTENCE_START = 16

# The roles of characters. A token has that of its first character. Blanks come first, and Greek counts as Latin.
NOTHING, BLANK, LINE_BREAK = range(3)
SMALL_LATIN, CAPITAL_LATIN, SMALL_OTHER, CAPITAL_OTHER, CASELESS, CHARACTER, FIGURE = range(3, 10)
SIGN, CLOSER, PERIOD, SPACED_STOP, FULL_STOP = range(10, 15)

ROLES_OF_MARKS = {
    **dict.fromkeys("\"')]}»›」』】》〉", CLOSER),
    **dict.fromkeys(".…", PERIOD),  # ends a sentence before a space and anything but a small letter
    **dict.fromkeys("!?", SPACED_STOP),  # before a space
    **dict.fromkeys("。！？।॥؟۔։።፧။។៕།‼⁇⁈⁉", FULL_STOP),  # always
}
LONG = 3
"""Tokens of this many characters or more are all alike to the machine."""

SPACED = 1
"""The bit of a state that says that a space has come since the last token."""

_WORD_FLAGS = {CHARACTER: WORD | UNSPACED, FIGURE: WORD | NUMBER}
_STOPS = (NOTHING, PERIOD, SPACED_STOP, FULL_STOP)


def _state(stop: int, line_breaks: int, after_abbreviation: bool, spaced: bool) -> int:
    return _STOPS.index(stop) << 4 | line_breaks << 2 | after_abbreviation << 1 | spaced * SPACED


def _step(stop: int, line_breaks: int, abbreviated: bool, spaced: bool, role: int, length: int) -> tuple[int, int]:
    """Return a token's flags and the next state. `stop` is the role of a mark that may have ended a sentence."""
    if role <= LINE_BREAK:
        return 0, _state(stop, min(2, line_breaks + (role == LINE_BREAK)), abbreviated, spaced or role != NOTHING)
    ended = (
        line_breaks == 2
        or (stop == FULL_STOP and (spaced or role <= SIGN))
        or (stop == SPACED_STOP and spaced)
        or (stop == PERIOD and spaced and role not in (SMALL_LATIN, SMALL_OTHER))
    )
    flags = (_WORD_FLAGS.get(role, WORD) if role < SIGN else 0) | JOINED * (not spaced) | SENTENCE_START * ended

    if role == PERIOD:
        stop = SPACED_STOP if spaced else NOTHING if abbreviated else PERIOD
    elif role != CLOSER or spaced:
        stop = role if role in _STOPS else NOTHING
    # An initial, or a short title such as Mr or Dr.
    abbreviated = (role == CAPITAL_LATIN and length <= 2) or (role in (SMALL_LATIN, CAPITAL_OTHER) and length == 1)
    return flags, _state(stop, 0, abbreviated, False)


def _tabulate() -> NDArray[np.uint8]:
    table = np.zeros((64, 16, LONG + 1, 2), np.uint8)
    for state in product(_STOPS, range(3), (False, True), (False, True)):
        steps = [[_step(*state, role, length) for length in range(1, LONG + 1)] for role in range(FULL_STOP + 1)]
        table[_state(*state), : FULL_STOP + 1, 1:] = steps
    return table


STEPS = _tabulate()
"""By state, role and length: the token's flags and the next state."""

FIELD_START = _state(NOTHING, 2, False, True)
