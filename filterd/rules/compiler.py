"""From rules' trees to one Program: branches that evaluate each rule, and an index that selects it."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from filterd.core.kernel import Array, lean_kernel
from filterd.rules import program
from filterd.rules.patterns import APART, Step, patterns
from filterd.rules.program import BOTH, FAILS, FIRST_META, HOLDS, TEXT, TITLE, Program
from filterd.rules.tree import And, Node, Not, Term
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import STEM_LENGTH

_WRAP = (1 << 64) - 1
_SIEVE_BITS_A_KEY = 32

# Guesses at the share of documents that have a key. They steer the index's speed, never its result.
_COMMON, _FREQUENT, _RARE = 1.0, 0.1, 0.01

_Cover = tuple[float, list[int]]
"""Keys of which a document must have one, and the cost of posting a rule under them."""


class Compiler:
    def __init__(self, rules: Sequence[Node]) -> None:
        self.term_numbers: dict[Term, int] = {}
        self.fields = {"": BOTH, "title": TITLE, "text": TEXT}
        self._stop_codes = frozenset(stop_codes().tolist())
        self._keys: dict[int, int] = {}  # from hash to number
        self._costs: list[float] = []
        self._terms: list[tuple[int, ...]] = []
        self._steps = array("Q")  # flat
        self._term_keys: list[int] = []
        self._tests: list[tuple[int, int]] = []  # for each term, the `key` and `term` of a branch
        self._branches = array("i")  # flat
        self._initials = np.zeros(256, np.bool_)
        self._has_pairs = False

        uses = [self.term_numbers.setdefault(term, len(self.term_numbers)) for rule in rules for term in terms_of(rule)]
        terms = list(self.term_numbers)
        for term, steps in zip(terms, patterns(terms), strict=True):
            self._add_term(term, steps)
        self._choose_keys(np.bincount(uses, minlength=len(terms)))
        self.program = self._assemble(rules)

    def _add_term(self, term: Term, steps: list[Step]) -> None:
        field = self.fields.setdefault(term.field, len(self.fields))
        salt = program.META_SALT * field if field >= FIRST_META else 0
        first_key = len(self._term_keys)
        if len(steps) == 1:
            self._term_keys.append(self._key_of_step(steps[0], salt))
        else:
            self._term_keys += self._keys_of_phrase(steps, term.slop, salt)
        first_step = len(self._steps) // len(Step._fields)
        self._terms.append((first_step, first_step + len(steps), first_key, len(self._term_keys), term.slop, field))
        self._steps.extend(chain.from_iterable(steps))
        is_plain = len(steps) == 1 and field not in (TITLE, TEXT) and not term.cased and _is_always_whole(term.text)
        self._tests.append((self._term_keys[first_key], -1 if is_plain else len(self._tests)))

    def _keys_of_phrase(self, steps: list[Step], slop: int, salt: int) -> Iterator[int]:
        """Use pairs where two words must be neighbours: a pair is far rarer than either word."""
        is_paired = False  # with the step before
        for step, following in zip_longest(steps, steps[1:]):
            if following is not None and _form_pair(step, following, slop):
                self._has_pairs = is_paired = True
                is_common = step.code in self._stop_codes or following.code in self._stop_codes
                pair = step.code * program.PAIR_FACTOR + following.code + salt
                yield self._key(pair, _RARE if is_common else _RARE / 10)
            else:
                if not is_paired:
                    yield self._key_of_step(step, salt)
                is_paired = False

    def _key_of_step(self, step: Step, salt: int) -> int:
        if step.prefix >= STEM_LENGTH:
            self._key(step.stem + program.STEM_SALT + salt, _RARE)
        elif step.prefix:
            self._initials[0x80:] = True
            if step.initial < 0x80:
                self._initials[[step.initial, ord(chr(step.initial).upper())]] = True
        if step.prefix:
            return self._key(step.code + program.PREFIX_SALT + salt, _RARE if step.prefix > 3 else _FREQUENT)
        if step.code in self._stop_codes or step.code < 128:
            return self._key(step.code + salt, _COMMON)
        # The code of a single character is its code point.
        return self._key(step.code + salt, _FREQUENT if salt or step.code < 0x110000 else _RARE)

    def _key(self, unwrapped_hash: int, share: float) -> int:
        key = self._keys.setdefault(unwrapped_hash & _WRAP, len(self._keys))
        if key == len(self._costs):
            self._costs.append(share)
        return key

    def _choose_keys(self, uses: Array) -> None:
        """Test each term by its cheapest key. One that many rules use is dear: it would make candidates of them all."""
        counts = [end - first for _, _, first, end, _, _ in self._terms]
        popularity = np.bincount(np.array(self._term_keys, np.int64), np.repeat(uses, counts), len(self._costs))
        self._costs = (popularity * self._costs).tolist()
        for number, (_, _, first, end, _, _) in enumerate(self._terms):
            if end - first > 1:
                self._tests[number] = min(self._term_keys[first:end], key=self._costs.__getitem__), number

    def _branch(self, node: Node, if_true: int, if_false: int) -> int:
        """Add the branches that evaluate a node, last first, and return the first."""
        if isinstance(node, Term):
            self._branches.extend((*self._tests[self.term_numbers[node]], if_true, if_false))
            return len(self._branches) // 4 - 1
        if isinstance(node, Not):
            return self._branch(node.operand, if_false, if_true)
        for operand in reversed(node.operands):
            if isinstance(node, And):
                first = if_true = self._branch(operand, if_true, if_false)
            else:
                first = if_false = self._branch(operand, if_true, if_false)
        return first

    def _cover(self, node: Node, wanted: bool) -> _Cover | None:
        """Return keys of which a document must have one for the node to be `wanted`, if there are such keys."""
        if isinstance(node, Term):
            key = self._tests[self.term_numbers[node]][0]
            return (self._costs[key], [key]) if wanted else None
        if isinstance(node, Not):
            return self._cover(node.operand, not wanted)
        covers = [cover for operand in node.operands if (cover := self._cover(operand, wanted))]
        if isinstance(node, And) == wanted:
            return min(covers, default=None)
        if len(covers) < len(node.operands):
            return None
        return sum([cost for cost, _ in covers]), [key for _, keys in covers for key in keys]

    def _assemble(self, rules: Sequence[Node]) -> Program:
        entries = [self._branch(rule, HOLDS, FAILS) for rule in rules]
        covers = [cover[1] if (cover := self._cover(rule, True)) else [] for rule in rules]
        sizes = np.fromiter(map(len, covers), np.int64, len(covers))
        posted_keys = np.fromiter(chain.from_iterable(covers), np.int64)
        order = np.argsort(posted_keys, kind="stable")
        hashes = np.fromiter(self._keys, np.uint64, len(self._keys))
        steps = unstructured_to_structured(np.array(self._steps).reshape(-1, len(Step._fields)), program.STEP)
        return Program(
            np.array(entries, np.int32),
            np.array(self._branches, np.int32).view(program.BRANCH),
            np.array(self._terms, program.TERM),
            steps,
            np.array(self._term_keys, np.int32),
            *_sieve(hashes),
            *_table(hashes),
            hashes,
            posting_bounds=np.searchsorted(posted_keys[order], np.arange(len(hashes) + 1)).astype(np.int32),
            postings=np.repeat(np.arange(len(rules), dtype=np.int32), sizes)[order],
            unindexed=np.flatnonzero(sizes == 0).astype(np.int32),
            prefix_lengths=np.unique(steps["prefix"][steps["prefix"] > 0]),
            short_initials=self._initials,
            has_pairs=self._has_pairs,
        )


def terms_of(node: Node) -> Iterator[Term]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Term):
            yield node
        else:
            pending += [node.operand] if isinstance(node, Not) else node.operands


def _form_pair(first: Step, second: Step, slop: int) -> bool:
    are_whole_words = first.word and second.word and not first.prefix and not second.prefix
    return bool(are_whole_words) and (slop == 0 or second.link != APART)


def _is_always_whole(word: str) -> bool:
    """A single letter or a figure can be a mere piece, of U.S. or 3.5, which only its neighbours tell."""
    return len(word) > 2 and word.isascii() and word.rstrip("\0").isalpha()


def _sieve(hashes: Array) -> tuple[Array, np.uint64]:
    bits = max(16, (_SIEVE_BITS_A_KEY * len(hashes)).bit_length())
    shift = np.uint64(64 - bits)
    places = hashes * np.uint64(program.SPREAD) >> shift
    sieve = np.zeros(1 << bits - 3, np.uint8)
    np.bitwise_or.at(sieve, places >> 3, (1 << (places & 7)).astype(np.uint8))
    return sieve, shift


def _table(hashes: Array) -> tuple[Array, np.uint64]:
    bits = max(4, (3 * len(hashes)).bit_length())
    shift = np.uint64(64 - bits)
    slots = np.full(1 << bits, -1, np.int32)
    _place((hashes * np.uint64(program.SPREAD) >> shift).astype(np.int64), slots)
    return slots, shift


@lean_kernel
def _place(homes: Array, slots: Array) -> None:
    for key, slot in enumerate(homes):
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = key
