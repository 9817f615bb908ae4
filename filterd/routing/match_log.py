"""The arrays of remembered documents and their matches, and the kernels that add to them and search them."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.hash_table import ABSENT, HashTable, add, emptied, find, renumber
from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, inlined, lean_kernel, subroutine
from filterd.core.splicing import Texts
from filterd.text.likeness import say_the_same

MATCH = np.dtype([("tenant", "<u8"), ("score", "<f8"), ("entities", "<u2")])
"""`entities` is a hash of the watch list's entities that the match names."""

UNRANKED = -np.inf
"""The score that is kept for a revision that changed nothing of substance, as no digest has it."""

NONE = ABSENT
BY_FINGERPRINT, BY_ID = range(2)

_MOST_VERSIONS = 256  # of one id, that are looked back through
_QUOTE, _COMMA, _COLON, _OPENING_BRACKET, _CLOSING_BRACKET, _LETTER_S = b'",:[]s'


class MatchLog(NamedTuple):
    """Documents in the order in which they came. The first three are by BY_FINGERPRINT and BY_ID."""

    keys: Array  # uint64: each document's hash
    previous: Array  # int32: the document before with the same key, or NONE
    newest: Array  # int32: with `keys`, the slots of a hash table from a key to its last document
    bounds: Array  # int64: where each document's matches start, and the last one's end
    matches: Array  # MATCH

    @classmethod
    def with_room(cls, documents: int) -> "MatchLog":
        return cls(
            np.zeros((2, documents + 1), np.uint64),
            np.zeros((2, documents), np.int32),
            np.full((2, 3 * documents), NONE, np.int32),
            np.zeros(documents + 1, np.int64),
            np.empty(0, MATCH),
        )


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
    scratch: HashTable,
    is_new: Array,
) -> int:
    """Add the given documents from `first` on, until the log is full. Return the first that was not looked at.

    Matches that the log has already lose `is_new` and are left out, and so is a document that has no others.
    """
    for document in range(first, len(bounds) - 1):
        start, end = bounds[document], bounds[document + 1]
        earlier = find(_newest_by(log, BY_FINGERPRINT), keys[BY_FINGERPRINT, document])
        tenants = _by_tenant(matches[start:end], scratch) if earlier != NONE else scratch
        while earlier != NONE:  # under a new model, a document can match profiles that it did not match before
            for theirs in range(log.bounds[earlier], log.bounds[earlier + 1]):
                repeated = find(tenants, log.matches[theirs].tenant)
                if repeated != NONE:
                    is_new[start + repeated] = False
            earlier = log.previous[BY_FINGERPRINT, earlier]
        count = log.bounds[size]
        for place in range(start, end):
            log.matches[count] = matches[place]
            count += is_new[place]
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
def find_revised(log: MatchLog, sketches: Array, first: int, end: int, scratch: HashTable, revised: Array) -> None:
    """For each match of the documents `first:end`, note in `revised` its tenant's earlier document with that id.

    If the last such says the same, the match becomes UNRANKED. Otherwise the one that is noted is the last that is not.
    """
    for document in range(first, end):
        earlier, start = log.previous[BY_ID, document], log.bounds[document]
        unsettled = log.bounds[document + 1] - start
        tenants = _by_tenant(log.matches[start : start + unsettled], scratch) if earlier != NONE else scratch
        for _ in range(_MOST_VERSIONS):
            if earlier == NONE or not unsettled:
                break
            is_same = say_the_same(sketches[document], sketches[earlier])
            for theirs in range(log.bounds[earlier], log.bounds[earlier + 1]):
                ours = find(tenants, log.matches[theirs].tenant)
                row = start + ours - log.bounds[first]
                if ours == NONE or revised[row, 1]:
                    continue
                match, other = log.matches[start + ours], log.matches[theirs]
                if revised[row, 0] == NONE and is_same and match.entities == other.entities:
                    match.score = UNRANKED
                revised[row, 0], revised[row, 1] = earlier, match.score == UNRANKED or other.score != UNRANKED
                unsettled -= revised[row, 1]
            earlier = log.previous[BY_ID, earlier]


@lean_kernel
def find_originals(log: MatchLog, pairs: Array, scratch: HashTable, found: Array) -> int:
    """Join pairs of a document and an earlier near-duplicate on their matches, and return the number of rows.

    A row of `found` has a match, the earlier document, and its match of the same tenant and the same entities.
    """
    count, tenants = 0, scratch
    for pair in range(len(pairs)):
        document, earlier = pairs[pair, 0], pairs[pair, 1]
        start = log.bounds[document]
        if pair == 0 or document != pairs[pair - 1, 0]:
            tenants = _by_tenant(log.matches[start : log.bounds[document + 1]], scratch)
        for theirs in range(log.bounds[earlier], log.bounds[earlier + 1]):
            ours = find(tenants, log.matches[theirs].tenant)
            if ours != NONE and log.matches[start + ours].entities == log.matches[theirs].entities:
                found[count, 0], found[count, 1], found[count, 2] = start + ours, earlier, theirs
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


@inlined
def _newest_by(log: MatchLog, kind: int) -> HashTable:
    return HashTable(log.newest[kind], log.keys[kind])


@subroutine
def _link(log: MatchLog, document: int) -> None:
    for kind in range(2):
        log.previous[kind, document] = renumber(_newest_by(log, kind), log.keys[kind, document], document)


@subroutine
def _by_tenant(matches: Array, scratch: HashTable) -> HashTable:
    """Return a table from the tenants of one document's matches to their places among those."""
    tenants = emptied(scratch, 3 * len(matches) + 1)
    for place in range(len(matches)):
        add(tenants, matches[place].tenant, place)
    return tenants
