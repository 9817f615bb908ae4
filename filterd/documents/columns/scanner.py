"""The kernel that finds the values in lines of JSON, and unescapes the strings among them.

It knows no fields and reports no faults. A line that it cannot vouch for is left to the decoder.
"""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.intrinsics import copy_bytes
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.limits import MAX_VALUES
from filterd.documents.records.values import LONG_TEXT
from filterd.text.octets import WIDTH, in_range, load_eight, lowest_bit

STRING, WHOLE, NULL, OTHER, LIST, NESTED, PROSE, MARKUP, VISIBLE = (1 << bit for bit in range(9))
"""What a value is or holds. PROSE and MARKUP say only that a string may be such, and VISIBLE that it is not blank."""

VALUE = np.dtype([(name, "i4") for name in ("start", "end", "plain_start", "plain_end", "traits")])
"""One of a record's own values: its place in the JSON and, for a string, in the unescaped text."""

_DEEPEST = 30
_LONGEST_NUMBER = 18  # so that it fits 64 bits
_QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE, _LINE_FEED, _MINUS, _DOT, _ZERO, _U = b'"\\:, \n-.0u'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_NULL, _TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"null", b"true", b"false"))
_UNESCAPED = np.zeros(256, np.uint8)
_UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX_DIGITS = np.full(256, -1 << 20, np.int64)
_HEX_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_ONE = np.uint64(1)


class Scan(NamedTuple):
    data: Array  # uint8: the lines
    plain: Array  # uint8
    starts: Array  # int64: of each line, and the end of the last
    layouts: Array  # uint64, by line: a hash of its keys, or 0 if it is left to the decoder
    bounds: Array  # int64: line `n` has the values `bounds[n]:bounds[n+1]`
    values: Array  # VALUE


def scan(lines: bytes) -> Scan:
    """The lines must be valid UTF-8, and under 2 GiB. Only the pages that are written to take memory."""
    data = np.frombuffer(lines + b"\n" * (not lines.endswith(b"\n")) + bytes(WIDTH), np.uint8)
    most = np.count_nonzero(data == _LINE_FEED) + 1
    found = Scan(
        data,
        np.empty(len(data) + WIDTH, np.uint8),
        np.empty(most, np.int64),
        np.empty(most, np.uint64),
        np.empty(most, np.int64),
        np.empty(len(data) // 5, VALUE),  # the shortest is `"":0,`
    )
    count = _scan_lines(found)
    found.plain.flags.writeable = False
    values = found.values[: found.bounds[count] + 1]
    values[-1] = 0  # for a key that a line lacks
    return Scan(data, found.plain, found.starts[: count + 1], found.layouts[:count], found.bounds[: count + 1], values)


@lean_kernel
def _scan_lines(found: Scan) -> int:
    data = found.data
    line = at = count = written = np.int64(0)
    while at < len(data) - WIDTH:
        found.starts[line], found.bounds[line] = at, count
        end, layout, next_count, next_written = _scan_record(data, at, found.plain, written, found.values, count)
        is_whole = end >= 0 and data[end] == _LINE_FEED
        found.layouts[line] = layout | _ONE if is_whole else 0
        if is_whole:
            at, count, written = end, next_count, next_written
        while not in_range(data, at, 10, 10):
            at += WIDTH
        line, at = line + 1, at + lowest_bit(in_range(data, at, 10, 10)) + 1
    found.starts[line], found.bounds[line] = at, count
    return int(line)


@inlined
def _scan_record(data: Array, at: Any, plain: Array, written: Any, values: Array, count: Any) -> tuple[Any, ...]:
    """Return the position after an object, or -1; the hash of its keys; and `count` and `written` after it."""
    layout, depth, in_objects = np.uint64(0), 0, 0  # a bit for each depth, the innermost lowest
    is_key, value = False, values[count]
    for _ in range(MAX_VALUES // 2 if data[at] == _OPEN_OBJECT else 0):
        first, start = data[at], at
        if depth == 1 and not is_key:
            value, count = values[count], count + 1
            value.start, value.plain_start, value.plain_end, value.traits = at, written, written, 0
        if first == _QUOTE:
            at, end = _unescape(data, at + 1, plain, written)
            if at < 0:
                break
            if is_key:
                for place in range(written, end if depth == 1 else 0):
                    layout = (layout ^ np.uint64(plain[place])) * HASH_MULTIPLIER
                layout = (layout ^ layout >> np.uint64(29)) + _ONE if depth == 1 else layout
                at = _after_spaces(data, at)
                if data[at] != _COLON:
                    break
                is_key, at = False, _after_spaces(data, at + 1)
                continue
            value.traits |= STRING | _traits_of(plain, written, end)
            if depth == 1:
                value.plain_end = written = end
        elif is_key:
            break
        elif first in (_OPEN_OBJECT, _OPEN_LIST):
            is_key = first == _OPEN_OBJECT
            if depth:
                value.traits |= NESTED if is_key or depth > 1 else LIST
            depth, in_objects, at = depth + 1, 2 * in_objects + is_key, _after_spaces(data, at + 1)
            if depth > _DEEPEST:
                break
            if data[at] != first + 2:  # which closes it
                continue
        else:
            at, kind = _scalar(data, at)
            if at == start:
                break
            value.traits |= kind

        while True:
            if depth == 1 and layout:
                value.end = at
            at = _after_spaces(data, at)
            if data[at] != (_CLOSE_OBJECT if in_objects & 1 else _CLOSE_LIST):
                break
            depth, in_objects, at = depth - 1, in_objects >> 1, at + 1
            if not depth:
                return _after_spaces(data, at), layout, count, written
        if data[at] != _COMMA:
            break
        is_key, at = in_objects & 1 == 1, _after_spaces(data, at + 1)
    return np.int64(-1), layout, count, written


@inlined
def _after_spaces(data: Array, at: Any) -> Any:
    while data[np.uint64(at)] == _SPACE:
        at += 1
    return at


@inlined
def _scalar(data: Array, start: Any) -> tuple[Any, int]:
    """Return the end and the kind of a constant, or of a short number with no exponent; or else `start`."""
    word = np.int64(load_eight(data, start))
    if word & 0xFFFFFFFF == _NULL:
        return start + 4, NULL
    if word & 0xFFFFFFFF == _TRUE or word & 0xFFFFFFFFFF == _FALSE:
        return start + 4 + (word & 0xFFFFFFFF != _TRUE), OTHER
    first = start + (data[start] == _MINUS)
    digits = lowest_bit(~in_range(data, first, 48, 57))
    if not 0 < digits <= (1 if data[first] == _ZERO else _LONGEST_NUMBER):
        return start, 0
    if data[first + digits] != _DOT:
        return first + digits, WHOLE
    decimals = lowest_bit(~in_range(data, first + digits + 1, 48, 57))
    return (first + digits + 1 + decimals if decimals else start), OTHER


@inlined
def _unescape(data: Array, at: Any, plain: Array, written: Any) -> tuple[Any, Any]:
    """Copy a string's content. Return the position after its closing quote, or -1; and the end of the copy."""
    while True:
        run = lowest_bit(in_range(data, at, 0, 31) | in_range(data, at, 34, 34) | in_range(data, at, 92, 92))
        copy_bytes(plain, written, data, at, at + WIDTH)
        at, written = at + run, written + run
        if run == WIDTH:
            continue
        if data[np.uint64(at)] != _BACKSLASH:
            return (at + 1 if data[at] == _QUOTE else np.int64(-1)), written
        if data[np.uint64(at + 1)] != _U:
            plain[np.uint64(written)] = letter = _UNESCAPED[data[np.uint64(at + 1)]]
            if not letter:
                return np.int64(-1), written
            at, written = at + 2, written + 1
        while data[np.uint64(at)] == _BACKSLASH and data[np.uint64(at + 1)] == _U:
            point, at = _code_unit(data, at), at + 6
            if 0xD800 <= point < 0xDC00 and data[at] == _BACKSLASH and data[at + 1] == _U:
                low, at = _code_unit(data, at) - 0xDC00, at + 6
                point = 0x10000 + (point - 0xD800 << 10) + low if 0 <= low < 0x400 else -1
            if point < 0 or 0xD800 <= point < 0xE000:
                return np.int64(-1), written
            following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
            plain[written] = point >> 6 * following | (0xFF80 >> following if following else 0)
            for place in range(1, following + 1):
                plain[written + place] = 0x80 | point >> 6 * (following - place) & 63
            written += following + 1


@inlined
def _code_unit(data: Array, at: Any) -> int:
    """Read `\\uXXXX`. The result is negative unless there are four hexadecimal digits."""
    unit = 0
    for place in range(2, 6):
        unit = unit * 16 + _HEX_DIGITS[data[np.uint64(at + place)]]
    return unit


@inlined
def _traits_of(plain: Array, start: Any, end: Any) -> int:
    """All markup that markup/inline.py acts on has `</`, `<br`, `<BR` or `<im`, or both `&` and `;`."""
    tags = ampersands = semicolons = visible = beyond_address = np.uint64(0)
    for at in range(start, end, WIDTH):
        inside = ~np.uint64(0) >> np.uint64(max(at + WIDTH - end, 0))
        opening = in_range(plain, at, 60, 60) & inside
        while opening:
            name = load_eight(plain, at + lowest_bit(opening) + 1) & np.uint64(0xFFFF)
            tags |= np.uint64((name & 0xFF == 0x2F) | (name == 0x7262) | (name == 0x5242) | (name == 0x6D69))
            opening &= opening - _ONE
        ampersands |= in_range(plain, at, 38, 38) & inside
        semicolons |= in_range(plain, at, 59, 59) & inside
        printed = in_range(plain, at, 33, 126)
        visible |= (printed | in_range(plain, at, 0xC3, 0xE0) | in_range(plain, at, 0xE4, 0xF4)) & inside
        beyond_address |= ~printed & inside
    may_be_markup, may_be_prose = tags or (ampersands and semicolons), beyond_address and end - start >= LONG_TEXT
    return (MARKUP if may_be_markup else 0) | (PROSE if may_be_prose else 0) | (VISIBLE if visible else 0)
