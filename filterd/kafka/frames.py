"""How each record is framed in a batch's unpacked bytes: the kernels that find its parts, and that write it.

Only batches.py uses this module.
"""

import inspect
from collections.abc import Callable

import numpy as np

from filterd.core.intrinsics import copy_bytes
from filterd.core.kernel import Array, lean_kernel, subroutine
from filterd.core.splicing import Texts

MAX_HEADER_BYTES = 1 << 20
LONGEST_VARINT = 10
RECORD_OVERHEAD = 32  # bytes that writing adds to a key and a value, at most

_MOST_FRAMES = 1 << 14  # at a time, as a batch can hold millions of tiny records
_FRAME_SIZE = 8


def frames_in(data: bytes, most: int, first_offset: int, first_timestamp: int) -> tuple[list[list[int]], int]:
    """Frame the first record, even if its end is cut off, and whole ones after it. Also return where they end.

    A frame is the record's offset and timestamp; the start, or -1, and the end of its key and of its value; the number
    of bytes cut off the value; and the end of the headers, which follow the value.
    """
    frames = np.empty((min(most, _MOST_FRAMES), _FRAME_SIZE), np.int64)
    count, end = _frame_all(data, first_offset, first_timestamp, frames)
    return frames[:count].tolist(), end


def framed(keys: Texts, values: Texts) -> memoryview:
    """Return a batch's records, with no headers and the batch's own timestamp. A size of -1 stands for None."""
    sizes = (keys.ends - keys.starts).sum() + (values.ends - values.starts).sum()
    written = np.empty(sizes + RECORD_OVERHEAD * keys.size, np.uint8)
    return written[: _write_all(keys, values, written)].data


@subroutine
def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the zigzag-coded number at a position, and the position after it. Past the end there are zeros."""
    byte = data[at] if at < len(data) else 0
    number, shift, at = byte & 127, 7, at + 1
    while byte > 127 and shift < 7 * LONGEST_VARINT:
        byte = data[at] if at < len(data) else 0
        number, shift, at = number | (byte & 127) << shift, shift + 7, at + 1
    return number >> 1 ^ -(number & 1), at


varint: Callable[[bytes, int], tuple[int, int]] = inspect.unwrap(_varint)  # for Python to call


@lean_kernel
def _frame_all(data: bytes, first_offset: int, first_timestamp: int, frames: Array) -> tuple[int, int]:
    end = 0
    for count in range(len(frames)):
        length, start = _varint(data, end)
        if count and not 0 < length <= len(data) - start:
            return count, end
        frame, end = frames[count], start + min(length, len(data) - start)
        later, at = _varint(data, start + 1)  # after the attributes
        further, at = _varint(data, at)
        frame[0], frame[1] = first_offset + further, first_timestamp + later

        size, at = _varint(data, at)
        key_end = at + min(max(size, 0), len(data))
        frame[2], frame[3] = -1 if size < 0 else at, key_end

        size, at = _varint(data, key_end) if key_end < end else (length, end)  # else the key is cut
        value_end = at + min(max(size, 0), max(end - at, 0))
        frame[4], frame[5], frame[6] = -1 if size < 0 else at, value_end, max(at + size - value_end, 0)
        has_headers = end > value_end + 1 and size >= 0  # more than a count of none follows
        frame[7] = min(end, value_end + MAX_HEADER_BYTES) if has_headers else value_end
    return len(frames), end


@subroutine
def _write_varint(number: int, written: Array, at: int) -> int:
    rest = number << 1 ^ number >> 63
    while rest > 127:
        written[at], rest, at = rest & 127 | 128, rest >> 7, at + 1
    written[at] = rest
    return at + 1


@lean_kernel
def _write_all(keys: Texts, values: Texts, written: Array) -> int:
    at = 0
    for number in range(len(keys.starts)):
        key_size, value_size = keys.ends[number] - keys.starts[number], values.ends[number] - values.starts[number]
        measured = at
        for field in (number, key_size, value_size):  # written here only to learn their sizes
            measured = _write_varint(field, written, measured)
        at = _write_varint(measured - at + max(key_size, 0) + max(value_size, 0) + 3, written, at)
        written[at] = written[at + 1] = 0  # no attributes, and no later than the batch
        at = _write_varint(key_size, written, _write_varint(number, written, at + 2))
        at = copy_bytes(written, at, keys.text, keys.starts[number], keys.starts[number] + max(key_size, 0))
        at = _write_varint(value_size, written, at)
        at = copy_bytes(written, at, values.text, values.starts[number], values.starts[number] + max(value_size, 0))
        written[at], at = 0, at + 1  # no headers
    return at
