"""The live profiles' background in the log. It is megabytes long, so it is stored in parts."""

import re
from collections import defaultdict

import zstandard

from filterd.core.errors import BadRecord
from filterd.model.arrays import decoder_of
from filterd.model.schema import LiveBackground
from filterd.service import wire

KEY_START = b"background:"

_KEY = re.compile(KEY_START + rb"(?P<id>\w+):(?P<part>\d+)/(?P<parts>\d+)")
_decoder = decoder_of(LiveBackground)


def background_parts(background: LiveBackground, size: int) -> dict[bytes, bytes]:
    """Return the records' keys and values."""
    whole = zstandard.ZstdCompressor(write_checksum=True).compress(wire.pack(background))
    starts = range(0, len(whole), size)
    name = KEY_START + background.id.encode()
    return {b"%b:%d/%d" % (name, part, len(starts)): whole[start : start + size] for part, start in enumerate(starts)}


class BackgroundParts:
    """Puts backgrounds together. One whose writer died is never whole, and so changes nothing."""

    def __init__(self) -> None:
        self.keys: set[bytes] = set()  # of the parts that the log holds
        self._parts: dict[tuple[bytes, int], dict[int, bytes]] = defaultdict(dict)

    def add(self, key: bytes, value: bytes | None) -> LiveBackground | None:
        """Return the background that this part completes, if it does. Raise BadRecord if that is damaged."""
        if (place := _KEY.fullmatch(key)) is None:
            return None
        name = place["id"], int(place["parts"])
        if value is None:
            self.keys.discard(key)
            self._parts.pop(name, None)
            return None
        self.keys.add(key)
        self._parts[name][int(place["part"])] = value
        if len(self._parts[name]) < name[1]:
            return None
        try:
            whole = zstandard.decompress(b"".join(part for _, part in sorted(self._parts.pop(name).items())))
        except zstandard.ZstdError:
            raise BadRecord("the stored background is damaged") from None
        return wire.unpack(whole, _decoder)
