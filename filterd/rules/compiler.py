"""From rules' trees to one Program: branches that evaluate each rule, and an index that selects it."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.lib.recfunctions import unstructured_to_structured

from filterd.core.kernel import Array, lean_kernel
from filterd.rules import program
from filterd.rules.metadata import Field
from filterd.rules.patterns import APART, Step, patterns
from filterd.rules.program import ALL, ANY, BOTH, FAILS, FIRST_META, HAS, HOLDS, LACKS, TEXT, TITLE, Program
from filterd.rules.tree import And, Condition, Near, Node, Not, Term, label_of
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import STEM_LENGTH

_WRAP = (1 << 64) - 1
_SIEVE_BITS_A_KEY = 32

# Guesses at the share of documents that have a key. They steer the index's speed, never its result.
_COMMON, _FREQUENT, _RARE = 1.0, 0.1, 0.01

_Cover = tuple[float, list[int]]
"""Keys of which a document must have one, and the cost of posting a rule under them."""

_Numbered = tuple[int, "int | list[_Numbered]"]
"""A rule with each NOT pushed down: a kind of node, with a term's number or with operands."""


class _Row(NamedTuple):
    """See `program.TERM`."""

    first_step: int
    end_step: int
    first_key: int
    end_key: int
    slop: int
    field: int
    first_follower: int = 0
    end_follower: int = 0
    distance: int = 0
    label: int = 0
    low: float = 0.0
    high: float = 0.0


class _Followed(Struct, frozen=True, gc=False):
    """One alternative of a side of NEAR, with one of the other side soon after it."""

    term: Term
    followers: int  # the number of a list of terms
    distance: int


_Leaf = Term | Condition | _Followed


class Compiler:
    def __init__(self, rules: Sequence[Node]) -> None:
        self.fields: dict[Field, int] = {("", None): BOTH, ("title", None): TITLE, ("text", None): TEXT}
        self.labels: dict[str, int] = {}
        self._numbers: dict[_Leaf, int] = {}
        self._uses = array("i")  # of leaves
        self._followers, self._follower_bounds = array("i"), [0]
        self._stop_codes = frozenset(stop_codes().tolist())
        self._keys: dict[int, int] = {}  # from hash to number
        self._costs: list[float] = []
        self._terms: list[_Row] = []
        self._steps = array("Q")  # flat
        self._term_keys: list[int] = []
        self._tests: list[tuple[int, int]] = []  # for each term, the `key` and `term` of a branch
        self._branches, self._nodes = array("i"), array("i")  # flat
        self._initials = np.zeros(256, np.bool_)
        self._has_pairs = False

        numbered = list(map(self._numbered, rules))
        steps = patterns([leaf for leaf in self._numbers if isinstance(leaf, Term)])
        for leaf in self._numbers:
            if isinstance(leaf, Term):
                self._add_term(leaf, next(steps))
            elif isinstance(leaf, Condition):
                self._add_condition(leaf)
            else:
                self._add_followed(leaf)
        self._choose_keys(np.bincount(self._uses, minlength=len(self._numbers)))
        self.program = self._assemble(numbered)

    def _numbered(self, node: Node, negated: bool = False) -> _Numbered:
        if isinstance(node, Term | Condition):
            return (LACKS if negated else HAS), self._number(node)
        if isinstance(node, Not):
            return self._numbered(node.operand, not negated)
        if isinstance(node, Near):
            return self._numbered_near(node, negated)
        return (ALL if isinstance(node, And) != negated else ANY), [
            self._numbered(one, negated) for one in node.operands
        ]

    def _numbered_near(self, near: Near, negated: bool) -> _Numbered:
        """Some term of either side is followed by one of the other."""
        pairs: list[_Numbered] = []
        for side, other in ((near.left, near.right), (near.right, near.left)):
            self._followers.extend(map(self._number, other))
            self._follower_bounds.append(len(self._followers))
            for term in side:
                self._number(term)
                followed = _Followed(term, len(self._follower_bounds) - 2, near.distance)
                pairs.append((LACKS if negated else HAS, self._number(followed)))
        return (ALL if negated else ANY), pairs

    def _number(self, leaf: _Leaf) -> int:
        self._uses.append(self._numbers.setdefault(leaf, len(self._numbers)))
        return self._uses[-1]

    def _add_term(self, term: Term, steps: list[Step]) -> None:
        field = self.fields.setdefault((term.field, None), len(self.fields))
        salt = program.META_SALT * field if field >= FIRST_META else 0
        first_key = len(self._term_keys)
        if len(steps) == 1:
            self._term_keys.append(self._key_of_step(steps[0], salt))
        else:
            self._term_keys += self._keys_of_phrase(steps, term.slop, salt)
        first_step = len(self._steps) // len(Step._fields)
        spans = first_step, first_step + len(steps), first_key, len(self._term_keys)
        self._terms.append(_Row(*spans, term.slop, field, label=self._label(term)))
        self._steps.extend(chain.from_iterable(steps))
        is_plain = len(steps) == 1 and field not in (TITLE, TEXT) and not term.cased and _is_always_whole(term.text)
        self._tests.append((self._term_keys[first_key], -1 if is_plain else len(self._tests)))

    def _add_condition(self, condition: Condition) -> None:
        field = self.fields.setdefault((condition.field, condition.measure), len(self.fields))
        self._term_keys.append(self._key(program.MEASURE_SALT + program.META_SALT * field, _COMMON))
        keys, label = len(self._term_keys), self._label(condition)
        self._terms.append(_Row(0, 0, keys - 1, keys, 0, field, label=label, low=condition.low, high=condition.high))
        self._tests.append((self._term_keys[-1], len(self._tests)))

    def _add_followed(self, followed: _Followed) -> None:
        row = self._terms[self._numbers[followed.term]]
        first, end = self._follower_bounds[followed.followers : followed.followers + 2]
        self._terms.append(row._replace(first_follower=first, end_follower=end, distance=followed.distance))
        self._tests.append((self._term_keys[row.first_key], len(self._tests)))

    def _label(self, leaf: Term | Condition) -> int:
        return self.labels.setdefault(label_of(leaf), len(self.labels))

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
        popularity = [0] * len(self._costs)
        for row, count in zip(self._terms, uses.tolist(), strict=True):
            for key in self._term_keys[row.first_key : row.end_key]:
                popularity[key] += count
        self._costs = [count * cost for count, cost in zip(popularity, self._costs, strict=True)]
        for number, row in enumerate(self._terms):
            if row.end_key - row.first_key > 1:
                keys = self._term_keys[row.first_key : row.end_key]
                self._tests[number] = min(keys, key=self._costs.__getitem__), number

    def _branch(self, node: _Numbered, if_true: int, if_false: int) -> int:
        """Add the branches that evaluate a node, last first, and return the first."""
        kind, content = node
        if isinstance(content, int):
            self._branches.extend(self._tests[content] + ((if_true, if_false) if kind == HAS else (if_false, if_true)))
            return len(self._branches) // 4 - 1
        for operand in reversed(content):
            if kind == ALL:
                first = if_true = self._branch(operand, if_true, if_false)
            else:
                first = if_false = self._branch(operand, if_true, if_false)
        return first

    def _list_nodes(self, node: _Numbered, parent: int) -> int:
        """Add a node and those below it, and return the number of all nodes."""
        kind, content = node
        if isinstance(content, int):
            self._nodes.extend((parent, self._tests[content][0], content, kind))
        else:
            place = len(self._nodes) // 4
            self._nodes.extend((parent, -1, -1, kind))
            for operand in content:
                self._list_nodes(operand, place)
        return len(self._nodes) // 4

    def _cover(self, node: _Numbered) -> _Cover | None:
        """Return keys of which a document must have one for the node to hold, if there are such keys."""
        kind, content = node
        if isinstance(content, int):
            key = self._tests[content][0]
            return (self._costs[key], [key]) if kind == HAS else None
        covers = [cover for operand in content if (cover := self._cover(operand))]
        if kind == ALL:
            return min(covers, default=None)
        if len(covers) < len(content):
            return None
        return sum([cost for cost, _ in covers]), [key for _, keys in covers for key in keys]

    def _assemble(self, rules: Sequence[_Numbered]) -> Program:
        entries = [self._branch(rule, HOLDS, FAILS) for rule in rules]
        node_bounds = [0, *(self._list_nodes(rule, -1) for rule in rules)]
        covers = [cover[1] if (cover := self._cover(rule)) else [] for rule in rules]
        sizes = np.fromiter(map(len, covers), np.int64, len(covers))
        posted_keys = np.fromiter(chain.from_iterable(covers), np.int64)
        order = np.argsort(posted_keys, kind="stable")
        hashes = np.fromiter(self._keys, np.uint64, len(self._keys))
        steps = unstructured_to_structured(np.array(self._steps).reshape(-1, len(Step._fields)), program.STEP)
        prefixes = np.unique(steps["prefix"][steps["prefix"] > 0])
        return Program(
            np.array(entries, np.int32),
            np.array(self._branches, np.int32).view(program.BRANCH),
            np.array(node_bounds, np.int32),
            np.array(self._nodes, np.int32).view(program.NODE),
            np.array(self._terms, program.TERM),
            np.array(self._followers, np.int32),
            steps,
            np.array(self._term_keys, np.int32),
            program.KeyTable(*_sieve(hashes), *_table(hashes), hashes, prefixes, self._initials, self._has_pairs),
            posting_bounds=np.searchsorted(posted_keys[order], np.arange(len(hashes) + 1)).astype(np.int32),
            postings=np.repeat(np.arange(len(rules), dtype=np.int32), sizes)[order],
            unindexed=np.flatnonzero(sizes == 0).astype(np.int32),
        )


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
