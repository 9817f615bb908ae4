"""The kernel that selects the rules that are posted under a document's keys, and evaluates those."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel, subroutine
from filterd.rules.keys import META_SALT, MOST_KEYS_A_WORD, SightedKeys, Stretch, no_keys, note_keys
from filterd.rules.metadata import Values
from filterd.rules.program import ALL, ANY, BOTH, FIRST_META, HAS, HOLDS, LACKS, TITLE, Program
from filterd.rules.terms import Alphabet, match_end, window_end
from filterd.text.tokens import Tokens


class Scratch(NamedTuple):
    """What is known of the document at hand. An entry counts only if it has that document's stamp, so none is reset."""

    sighted: SightedKeys
    term_stamps: Array  # int64: the stamp, plus 1 where the term matches
    partners: Array  # int32: of each side of a NEAR that matches, the label of the term that follows it
    node_values: Array  # bool: room for one rule
    rule_stamps: Array  # int64
    candidates: Array  # int32
    overflowed: Array  # int64[1]: the stamp, if the document has more occurrences than there is room for


def make_scratch(program: Program) -> Scratch:
    rules = len(program.entries)
    return Scratch(
        sighted=no_keys(program.keys),
        term_stamps=np.zeros(len(program.terms), np.int64),
        partners=np.zeros(len(program.terms), np.int32),
        node_values=np.zeros(np.diff(program.node_bounds).max(initial=0), np.bool_),
        rule_stamps=np.zeros(rules, np.int64),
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
        scratch.sighted.stamp[0] += 2
        is_empty = bounds[2 * document] == bounds[2 * document + 2]
        found: Any = np.int64(0)
        for _ in range(2):
            found = _find_keys(program, scratch, batch, document, found)
            if scratch.overflowed[0] != scratch.sighted.stamp[0]:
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
def _find_keys(program: Program, scratch: Scratch, batch: RuleInput, document: int, found: Any) -> Any:
    """Note where each key occurs in a document, and return the number of distinct ones, with those `found` before."""
    occurred: Any = np.int64(0)
    keys_a_token = MOST_KEYS_A_WORD + len(program.keys.prefix_lengths)
    first_value = batch.values.bounds[document]
    for part in range(2 + batch.values.bounds[document + 1] - first_value):
        value = first_value + part - 2
        tokens = batch.tokens if part < 2 else batch.values.tokens
        segment = 2 * document + part if part < 2 else 2 * value + 1
        salt = np.uint64(0) if part < 2 else META_SALT * np.uint64(batch.values.fields[value])
        is_measure = part >= 2 and not np.isnan(batch.values.measures[value])
        start, high = tokens.bounds[segment], tokens.bounds[segment + 1]
        while start < high or is_measure:
            if occurred + keys_a_token > len(batch.occurrences):
                _settle(program, scratch, batch)
                occurred = np.int64(0)
            end = min(high, start + (len(batch.occurrences) - occurred) // keys_a_token)
            stretch = Stretch(segment, start, end, salt, is_measure)
            found, occurred = note_keys(
                program.keys, scratch.sighted, tokens, batch.alphabet, stretch, batch.occurrences, found, occurred
            )
            start, is_measure = end, False
    return found


@inlined
def _settle(program: Program, scratch: Scratch, batch: RuleInput) -> None:
    """Stamp the terms that match at one of the occurrences noted, so that these can be forgotten."""
    stamp = scratch.sighted.stamp[0]
    for term in range(len(program.terms)):
        if scratch.term_stamps[term] < stamp and _occurs(program, scratch, batch, np.int64(term)):
            scratch.term_stamps[term] = stamp + 1
    scratch.sighted.last_occurrences[:] = -1
    scratch.overflowed[0] = stamp


@inlined
def _select(program: Program, scratch: Scratch, found: int) -> int:
    """List the document's candidate rules, each once, and return their number."""
    stamp = scratch.sighted.stamp[0]
    count = 0
    for rule in program.unindexed:
        scratch.candidates[count] = rule
        count += 1
    for place in range(found):
        key = scratch.sighted.listed[place]
        for posting in program.postings[program.posting_bounds[key] : program.posting_bounds[key + 1]]:
            newest = 0
            for guard in posting.guards:
                newest = max(newest, scratch.sighted.stamps[np.uint32(guard)])
            if newest == stamp:
                scratch.candidates[count] = posting.rule
                count += scratch.rule_stamps[posting.rule] != stamp
                scratch.rule_stamps[posting.rule] = stamp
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
    stamp = scratch.sighted.stamp[0]
    if scratch.sighted.stamps[key] != stamp or (term < 0 and scratch.sighted.uncertain[0] != stamp):
        return bool(scratch.sighted.stamps[key] == stamp)
    number: Any = np.int64(max(term, ~term))
    if scratch.term_stamps[number] < stamp:
        scratch.term_stamps[number] = stamp + _occurs(program, scratch, batch, number)
    return bool(scratch.term_stamps[number] > stamp)


@inlined
def _name_hits(program: Program, scratch: Scratch, batch: RuleInput, rule: int, hits: Array) -> None:
    """List the terms that the document has, where all the parts of the rule around them hold."""
    nodes, values = program.nodes[program.node_bounds[rule] : program.node_bounds[rule + 1]], scratch.node_values
    for at, node in enumerate(nodes):
        is_term = node.kind in (HAS, LACKS)
        values[at] = (
            _has(program, scratch, batch, node.key, node.term) == (node.kind == HAS) if is_term else node.kind == ALL
        )
    for at in range(len(nodes) - 1, 0, -1):
        parent = nodes[at].parent
        values[parent] = values[parent] | values[at] if nodes[parent].kind == ANY else values[parent] & values[at]
    for at, node in enumerate(nodes):
        values[at] &= at == 0 or values[node.parent]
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


@subroutine
def _occurs(program: Program, scratch: Scratch, batch: RuleInput, number: Any) -> bool:
    term = program.terms[number]
    if not _has_keys(program, scratch, term):
        return False
    tokens = batch.values.tokens if term.field >= FIRST_META else batch.tokens
    at = scratch.sighted.last_occurrences[program.term_keys[term.first_key]]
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
            initial = program.steps[other.first_step].initial
            for start in range(end, last):
                byte = tokens.buffer[tokens.starts[np.uint64(start)]]
                if byte < 0x80 and batch.alphabet.folds[byte, 0] != initial:
                    continue
                if _end_of(program, other, tokens, segment, np.int64(start), batch.alphabet) >= 0:
                    scratch.partners[number] = other.label
                    return True
    return False


@inlined
def _has_keys(program: Program, scratch: Scratch, term: Any) -> bool:
    for place in range(term.first_key, term.end_key):
        if scratch.sighted.stamps[program.term_keys[place]] != scratch.sighted.stamp[0]:
            return False
    return True


@inlined
def _end_of(program: Program, term: Any, tokens: Tokens, segment: int, start: Any, alphabet: Alphabet) -> int:
    if term.field != BOTH and (segment % 2 == 0) != (term.field == TITLE):
        return -1
    slop: Any = np.int64(term.slop)
    usage: Any = np.int64(term.usage)
    return match_end(program.steps[term.first_step : term.end_step], slop, usage, tokens, segment, start, alphabet)
