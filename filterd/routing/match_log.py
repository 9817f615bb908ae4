"""The arrays of remembered documents and their matches, and the kernels that add to them and search them."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, lean_kernel, subroutine
from filterd.core.splicing import Texts
from filterd.text.likeness import say_the_same

MATCH = np.dtype([("tenant", "<u8"), ("score", "<f8"), ("entities", "<u2")])
"""`entities` is a hash of the watch list's entities that the match names."""

UNRANKED = -np.inf
"""The score that is kept for a revision that changed nothing of substance, as no digest has it."""

NONE = -1
BY_FINGERPRINT, BY_ID = range(2)

_MOST_VERSIONS = 256  # of one id, that are looked back through
_QUOTE, _COMMA, _COLON, _OPENING_BRACKET, _CLOSING_BRACKET, _LETTER_S = b'",:[]s'


class MatchLog(NamedTuple):
    """Documents in the order in which they came. The first three are by BY_FINGERPRINT and BY_ID."""

    keys: Array  # uint64: each document's hash
    previous: Array  # int32: the document before with the same key, or NONE
    newest: Array  # int32: an open-addressed table of the last document with each key
    bounds: Array  # int64: where each document's matches start, and the last one's end
    matches: Array  # MATCH

    @classmethod
    def with_room(cls, documents: int) -> "MatchLog":
        return cls(
            np.zeros((2, documents), np.uint64),
            np.zeros((2, documents), np.int32),
            np.full((2, table_size(documents)), NONE, np.int32),
            np.zeros(documents + 1, np.int64),
            np.empty(0, MATCH),
        )


def table_size(items: int) -> int:
    """Of an open-addressed table that is at most half full."""
    return 1 << (2 * items - 1).bit_length()


@lean_kernel
def append(
    log: MatchLog,
    size: int,
    most_documents: int,
    most_matches: int,
    keys: Array,
    bounds: Array,
    matches: Array,
    first: int,
    table: Array,
    is_new: Array,
) -> int:
    """Add the given documents from `first` on, until the log is full. Return the first that was not looked at.

    Matches that the log has already lose `is_new` and are left out, and so is a document that has no others.
    """
    for document in range(first, len(bounds) - 1):
        start, end = bounds[document], bounds[document + 1]
        earlier = log.newest[BY_FINGERPRINT, _slot_of(log, BY_FINGERPRINT, keys[BY_FINGERPRINT, document])]
        mask = _index(matches, start, end, table) if earlier != NONE else 0
        while earlier != NONE:  # under a new model, a document can match profiles that it did not match before
            for theirs in range(log.bounds[earlier], log.bounds[earlier + 1]):
                own = _find(matches, table, mask, log.matches[theirs].tenant)
                if own != NONE:
                    is_new[own] = False
            earlier = log.previous[BY_FINGERPRINT, earlier]
        count = log.bounds[size]
        for own in range(start, end):
            log.matches[count] = matches[own]
            count += is_new[own]
        if count > log.bounds[size]:
            log.bounds[size + 1] = count
            for kind in range(2):
                log.keys[kind, size] = keys[kind, document]
            _link(log, size)
            size += 1
            if size >= most_documents or count >= most_matches:
                return document + 1
    return len(bounds) - 1


@lean_kernel
def link_all(log: MatchLog, size: int) -> None:
    """Chain the documents by their keys, when `newest` is empty."""
    for document in range(size):
        _link(log, document)


@lean_kernel
def find_revised(log: MatchLog, sketches: Array, first: int, end: int, table: Array, revised: Array) -> None:
    """For each match of the documents `first:end`, note in `revised` its tenant's earlier document with that id.

    If the last such says the same, the match becomes UNRANKED. Otherwise the one that is noted is the last that is not.
    """
    for document in range(first, end):
        earlier, start = log.previous[BY_ID, document], log.bounds[document]
        unsettled = log.bounds[document + 1] - start
        mask = _index(log.matches, start, log.bounds[document + 1], table) if earlier != NONE else 0
        for _ in range(_MOST_VERSIONS):
            if earlier == NONE or not unsettled:
                break
            is_same = say_the_same(sketches[document], sketches[earlier])
            for theirs in range(log.bounds[earlier], log.bounds[earlier + 1]):
                own = _find(log.matches, table, mask, log.matches[theirs].tenant)
                if own == NONE or revised[own - log.bounds[first], 1]:
                    continue
                row, match, other = own - log.bounds[first], log.matches[own], log.matches[theirs]
                if revised[row, 0] == NONE and is_same and match.entities == other.entities:
                    match.score = UNRANKED
                revised[row, 0], revised[row, 1] = earlier, match.score == UNRANKED or other.score != UNRANKED
                unsettled -= revised[row, 1]
            earlier = log.previous[BY_ID, earlier]


@lean_kernel
def find_originals(log: MatchLog, pairs: Array, table: Array, found: Array) -> int:
    """Join pairs of a document and an earlier near-duplicate on their matches, and return the number of rows.

    A row of `found` has a match, the earlier document, and its match of the same tenant and the same entities.
    """
    count = mask = 0
    for pair in range(len(pairs)):
        document, earlier = pairs[pair, 0], pairs[pair, 1]
        if pair == 0 or document != pairs[pair - 1, 0]:
            mask = _index(log.matches, log.bounds[document], log.bounds[document + 1], table)
        for theirs in range(log.bounds[earlier], log.bounds[earlier + 1]):
            own = _find(log.matches, table, mask, log.matches[theirs].tenant)
            if own != NONE and log.matches[own].entities == log.matches[theirs].entities:
                found[count, 0], found[count, 1], found[count, 2] = own, earlier, theirs
                count += 1
    return count


@lean_kernel
def hash_entities(whys: Texts, matches: Array) -> None:
    """Read the list of entities, which ends a `why` that has one. Their order does not count."""
    text = whys.text
    for row in range(len(matches)):
        total: Any = np.uint64(0)
        entity: Any = np.uint64(0)
        at = whys.ends[row] - 3
        is_open = at > whys.starts[row] + 3 and text[at + 1] == _CLOSING_BRACKET
        while is_open:
            # Neither mark can stand inside a name, where a quote has a backslash before it.
            is_between = text[at] == _COMMA and text[at - 1] == _QUOTE and text[at + 1] == _QUOTE
            is_key = text[at - 3] == _LETTER_S and text[at - 2] == _QUOTE and text[at - 1] == _COLON
            is_open = not (is_key and text[at] == _OPENING_BRACKET) and at > whys.starts[row] + 3
            if is_between or not is_open:
                total, entity = total + (entity >> np.uint64(48)), np.uint64(0)
            else:
                entity = (entity ^ entity >> np.uint64(32) ^ np.uint64(text[at])) * HASH_MULTIPLIER
            at -= 1
        matches[row].entities = total


@subroutine
def _slot_of(log: MatchLog, kind: int, key: np.uint64) -> int:
    mask = log.newest.shape[1] - 1
    slot = int(np.int64(key) & mask)
    while log.newest[kind, slot] != NONE and log.keys[kind, log.newest[kind, slot]] != key:
        slot = slot + 1 & mask
    return slot


@subroutine
def _link(log: MatchLog, document: int) -> None:
    for kind in range(2):
        slot = _slot_of(log, kind, log.keys[kind, document])
        log.previous[kind, document], log.newest[kind, slot] = log.newest[kind, slot], document


@subroutine
def _index(matches: Array, start: int, end: int, table: Array) -> int:
    """Put one document's matches into the table by tenant, and return the mask that `_find` needs."""
    mask = 1
    while mask < 2 * (end - start) - 1:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        table[slot] = NONE
    for place in range(start, end):
        slot = int(np.int64(matches[place].tenant) & mask)
        while table[slot] != NONE:
            slot = slot + 1 & mask
        table[slot] = place
    return mask


@subroutine
def _find(matches: Array, table: Array, mask: int, tenant: np.uint64) -> int:
    slot = np.int64(tenant) & mask
    while table[slot] != NONE and matches[table[slot]].tenant != tenant:
        slot = slot + 1 & mask
    return int(table[slot])
