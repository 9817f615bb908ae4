"""The kernel that finds a document's keys, selects the rules posted under them, and evaluates those."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.rules import program as layout
from filterd.rules.metadata import Values
from filterd.rules.program import ALL, ANY, BOTH, FIRST_META, HAS, HOLDS, LACKS, TITLE, Program
from filterd.rules.terms import Alphabet, can_cut, match_end, window_end
from filterd.text.tokens import WORD, Tokens
from filterd.text.words import code_of, fold_token

_PREFIX_SALT, _STEM_SALT = np.uint64(layout.PREFIX_SALT), np.uint64(layout.STEM_SALT)
_META_SALT, _PAIR_FACTOR = np.uint64(layout.META_SALT), np.uint64(layout.PAIR_FACTOR)
_MEASURE_SALT, _SPREAD = np.uint64(layout.MEASURE_SALT), np.uint64(layout.SPREAD)

OCCURRENCE = np.dtype([("token", "u4"), ("segment", "i4"), ("previous", "i4")])
"""A key at a token. A segment is a title, a text or a metadata value: an index into its Tokens' `bounds`."""


class Scratch(NamedTuple):
    """What is known of the document at hand. An entry counts only if it has that document's stamp, so none is reset."""

    stamp: Array  # int64[1]: even, and new for each document
    key_stamps: Array  # int64
    last_occurrences: Array  # int32: of each key
    term_stamps: Array  # int64: the stamp, plus 1 where the term matches
    partners: Array  # int32: of each side of a NEAR that matches, the label of the term that follows it
    node_values: Array  # bool: room for one rule
    rule_stamps: Array  # int64
    found_keys: Array  # int32
    candidates: Array  # int32
    overflowed: Array  # int64[1]: the stamp, if the document has more occurrences than there is room for


def make_scratch(program: Program) -> Scratch:
    keys, rules = len(program.hashes), len(program.entries)
    return Scratch(
        stamp=np.zeros(1, np.int64),
        key_stamps=np.zeros(keys, np.int64),
        last_occurrences=np.zeros(keys, np.int32),
        term_stamps=np.zeros(len(program.terms), np.int64),
        partners=np.zeros(len(program.terms), np.int32),
        node_values=np.zeros(np.diff(program.node_bounds).max(initial=0), np.bool_),
        rule_stamps=np.zeros(rules, np.int64),
        found_keys=np.zeros(keys, np.int32),
        candidates=np.zeros(rules + 1, np.int32),
        overflowed=np.zeros(1, np.int64),
    )


class RuleInput(NamedTuple):
    tokens: Tokens
    values: Values
    alphabet: Alphabet
    occurrences: Array  # OCCURRENCE: room for those of one document, or of a stretch of a long one


@lean_kernel
def evaluate(
    program: Program,
    scratch: Scratch,
    batch: RuleInput,
    select: bool,
    document: int,
    pairs: Array,
    verdicts: Array,
    hits: Array,
) -> tuple[int, int]:
    """Evaluate rules on the documents from `document` on, in one of two ways.

    With `select`, write the (document, rule) pairs that hold into the columns of `pairs` while there is room.
    Without, write the verdict on each given pair. Return the next document and the number of pairs. The two
    ways share a kernel because it is slow to compile. If `hits` has rows, that of each pair that holds gets the labels
    of the terms that hit.
    """
    bounds = batch.tokens.bounds
    room = pairs.shape[1]
    count = 0
    while (2 * document + 1 < len(bounds) and count + len(program.entries) <= room) if select else count < room:
        document = document if select else pairs[0, count]
        scratch.stamp[0] += 2
        is_empty = bounds[2 * document] == bounds[2 * document + 2]
        found = 0
        for _ in range(2):
            found = _find_keys(program, scratch, batch, document, found)
            if scratch.overflowed[0] != scratch.stamp[0]:
                break
            # A stretch was not tried for the terms that lacked a key until later. A second reading knows them all.
            _settle(program, scratch, batch)
        wanted = _select(program, scratch, found) if select else _run_length(pairs[0], count)
        for place in range(wanted):
            rule = scratch.candidates[place] if select else pairs[1, count]
            holds = not is_empty and _holds(program, scratch, batch, rule)
            pairs[0, count], pairs[1, count], verdicts[count] = document, rule, holds
            if holds and len(hits):
                _name_hits(program, scratch, batch, rule, hits[count])
            count += holds or not select
        document += 1
    return document, count


@inlined
def _run_length(values: Array, start: int) -> int:
    end = start + 1
    while end < len(values) and values[end] == values[start]:
        end += 1
    return end - start


@inlined
def _find_keys(program: Program, scratch: Scratch, batch: RuleInput, document: int, found: int) -> int:
    """Note where each key occurs in a document, and return the number of distinct ones, with those `found` before."""
    counts = (found, 0)
    first_value = batch.values.bounds[document]
    for part in range(2 + batch.values.bounds[document + 1] - first_value):
        value = first_value + part - 2
        tokens = batch.tokens if part < 2 else batch.values.tokens
        segment = 2 * document + part if part < 2 else 2 * value + 1
        salt = np.uint64(0) if part < 2 else _META_SALT * np.uint64(batch.values.fields[value])
        low, high = np.uint64(tokens.bounds[segment]), np.uint64(tokens.bounds[segment + 1])

        if part >= 2 and not np.isnan(batch.values.measures[value]):
            counts = _note(program, scratch, batch, _MEASURE_SALT + salt, low, segment, counts)
        for at in range(low, high):
            counts = _note(program, scratch, batch, tokens.codes[at] + salt, at, segment, counts)
        if program.has_pairs:
            previous: Any = high  # the last word, passing over marks; a pair occurs at its first word
            for at in range(low, high):
                if tokens.flags[at] & WORD:
                    if previous < at:
                        pair = tokens.codes[previous] * _PAIR_FACTOR + tokens.codes[at]
                        counts = _note(program, scratch, batch, pair + salt, previous, segment, counts)
                    previous = at
        if len(program.prefix_lengths):
            kinds, folds, _, word = batch.alphabet
            for at in range(low, high):
                start: Any = np.int64(tokens.starts[at])
                stem = tokens.stems[at] + _STEM_SALT + salt
                if program.short_initials[tokens.buffer[start]] or _may_be_key(program, stem):
                    length = fold_token(tokens.buffer, start, kinds, folds, word)[0]
                    for prefix in program.prefix_lengths:
                        if prefix > length:
                            break
                        if can_cut(word, length, prefix):
                            code = code_of(word, prefix) + _PREFIX_SALT + salt
                            counts = _note(program, scratch, batch, code, at, segment, counts)
    return counts[0]


@inlined
def _may_be_key(program: Program, hashed: np.uint64) -> bool:
    place = hashed * _SPREAD >> program.sieve_shift
    return bool(program.sieve[place >> np.uint64(3)] >> (place & np.uint64(7)) & np.uint64(1))


@inlined
def _note(
    program: Program,
    scratch: Scratch,
    batch: RuleInput,
    hashed: np.uint64,
    at: Any,
    segment: int,
    counts: tuple[int, int],
) -> tuple[int, int]:
    """Record an occurrence if the hash is a key's. `counts` are those of distinct keys and of occurrences so far."""
    if not _may_be_key(program, hashed):
        return counts
    slot = hashed * _SPREAD >> program.slot_shift
    while program.slots[slot] >= 0 and program.hashes[np.uint64(program.slots[slot])] != hashed:
        slot = (slot + np.uint64(1)) & np.uint64(len(program.slots) - 1)
    key = program.slots[slot]
    if key < 0:
        return counts
    found, occurred = counts
    if occurred == len(batch.occurrences):
        _settle(program, scratch, batch)
        occurred = 0
    is_new = scratch.key_stamps[key] != scratch.stamp[0]
    occurrence = batch.occurrences[occurred]
    occurrence.token = at
    occurrence.segment = segment
    occurrence.previous = -1 if is_new else scratch.last_occurrences[key]
    scratch.last_occurrences[key] = occurred
    if is_new:
        scratch.key_stamps[key] = scratch.stamp[0]
        scratch.found_keys[found] = key
    return found + is_new, occurred + 1


@lean_kernel
def _settle(program: Program, scratch: Scratch, batch: RuleInput) -> None:
    """Stamp the terms that match at one of the occurrences noted, so that these can be forgotten."""
    stamp = scratch.stamp[0]
    for term in range(len(program.terms)):
        if scratch.term_stamps[term] < stamp and _occurs(program, scratch, batch, np.int64(term)):
            scratch.term_stamps[term] = stamp + 1
    scratch.last_occurrences[:] = -1
    scratch.overflowed[0] = stamp


@inlined
def _select(program: Program, scratch: Scratch, found: int) -> int:
    """List the document's candidate rules, each once, and return their number."""
    stamp = scratch.stamp[0]
    count = 0
    for rule in program.unindexed:
        scratch.candidates[count] = rule
        count += 1
    for place in range(found):
        key = scratch.found_keys[place]
        for posting in range(program.posting_bounds[key], program.posting_bounds[key + 1]):
            rule = program.postings[posting]
            scratch.candidates[count] = rule
            count += scratch.rule_stamps[rule] != stamp
            scratch.rule_stamps[rule] = stamp
    return count


@inlined
def _holds(program: Program, scratch: Scratch, batch: RuleInput, rule: int) -> bool:
    at = program.entries[rule]
    while at >= 0:
        branch = program.branches[at]
        at = branch.if_true if _has(program, scratch, batch, branch.key, branch.term) else branch.if_false
    return bool(at == HOLDS)


@inlined
def _has(program: Program, scratch: Scratch, batch: RuleInput, key: int, term: int) -> bool:
    stamp = scratch.stamp[0]
    if scratch.key_stamps[key] != stamp or term < 0:
        return bool(scratch.key_stamps[key] == stamp)
    if scratch.term_stamps[term] < stamp:
        scratch.term_stamps[term] = stamp + _occurs(program, scratch, batch, np.int64(term))
    return bool(scratch.term_stamps[term] > stamp)


@inlined
def _name_hits(program: Program, scratch: Scratch, batch: RuleInput, rule: int, hits: Array) -> None:
    """List the terms that the document has, where all the parts of the rule around them hold."""
    first, values = program.node_bounds[rule], scratch.node_values
    nodes = program.nodes[first : program.node_bounds[rule + 1]]
    for at, node in enumerate(nodes):
        is_term = node.kind in (HAS, LACKS)
        values[at] = (
            _has(program, scratch, batch, node.key, node.term) == (node.kind == HAS) if is_term else node.kind == ALL
        )
    for at in range(len(nodes) - 1, 0, -1):
        parent = nodes[at].parent - first
        values[parent] = values[parent] | values[at] if nodes[parent].kind == ANY else values[parent] & values[at]
    for at, node in enumerate(nodes):
        values[at] &= at == 0 or values[node.parent - first]
        if values[at] and node.kind == HAS:
            term = program.terms[node.term]
            _add_once(hits, term.label)
            if term.end_follower:
                _add_once(hits, scratch.partners[node.term])


@inlined
def _add_once(listed: Array, item: int) -> None:
    """Free places hold -1."""
    for place in range(len(listed)):
        if listed[place] < 0 or listed[place] == item:
            listed[place] = item
            break


@lean_kernel
def _occurs(program: Program, scratch: Scratch, batch: RuleInput, number: Any) -> bool:
    term = program.terms[number]
    if not _has_keys(program, scratch, term):
        return False
    tokens = batch.values.tokens if term.field >= FIRST_META else batch.tokens
    at = scratch.last_occurrences[program.term_keys[term.first_key]]
    while at >= 0:
        occurrence = batch.occurrences[at]
        at = occurrence.previous
        segment: Any = np.int64(occurrence.segment)
        if term.first_step == term.end_step:
            if term.low <= batch.values.measures[segment // 2] <= term.high:
                return True
            continue
        end = _end_of(program, term, tokens, segment, np.int64(occurrence.token), batch.alphabet)
        if end >= 0 and not term.end_follower:
            return True
        for follower in program.followers[term.first_follower : term.end_follower if end >= 0 else 0]:
            other = program.terms[follower]
            distance: Any = np.int64(term.distance)
            last = window_end(tokens, segment, end, distance) if _has_keys(program, scratch, other) else end
            for start in range(end, last):
                if _end_of(program, other, tokens, segment, np.int64(start), batch.alphabet) >= 0:
                    scratch.partners[number] = other.label
                    return True
    return False


@inlined
def _has_keys(program: Program, scratch: Scratch, term: Any) -> bool:
    for place in range(term.first_key, term.end_key):
        if scratch.key_stamps[program.term_keys[place]] != scratch.stamp[0]:
            return False
    return True


@inlined
def _end_of(program: Program, term: Any, tokens: Tokens, segment: int, start: Any, alphabet: Alphabet) -> int:
    if term.field != BOTH and (segment % 2 == 0) != (term.field == TITLE):
        return -1
    slop: Any = np.int64(term.slop)
    return match_end(program.steps[term.first_step : term.end_step], slop, tokens, segment, start, alphabet)
