"""From rules' trees to one Program: branches that evaluate each rule, and an index that selects it.

There may be a million rules. So only the walk of their trees runs in Python, and all the rest is done by column.
"""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from filterd.core.hash_table import table_of
from filterd.core.kernel import Array
from filterd.core.packing import spread_runs
from filterd.rules import program
from filterd.rules.metadata import Field
from filterd.rules.patterns import APART, patterns, usage_of
from filterd.rules.planning import Tests, plan
from filterd.rules.program import ALL, ANY, BOTH, FIRST_META, GUARDS, HAS, LACKS, TEXT, TITLE, KeyTable, Program
from filterd.rules.tree import And, Condition, Near, Node, Not, Term, label_of
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import STEM_LENGTH

_SIEVE_BITS_A_KEY = 32

# Guesses at the share of documents that have a key. They steer the index's speed, never its result.
_COMMON, _FREQUENT, _RARE = 1.0, 0.1, 0.01


class _Forest:
    """The rules' nodes in prefix order, with each NOT pushed down, and their distinct leaves.

    A side of a NEAR that is followed by the other side is a term too. Until all are counted, its number is negative.
    """

    def __init__(self, rules: Iterable[Node]) -> None:
        self.leaves: dict[Term | Condition, int] = {}
        self.nodes, self.bounds = array("i"), array("i", [0])  # a node is its parent, key, term and kind
        self.followed, self.followers = array("i"), array("i")  # each is a leaf, a run of followers, and a distance
        for rule in rules:
            self._first = len(self.nodes)
            self._add(rule, -1, False)
            self.bounds.append(len(self.nodes) // 4)

    def _add(self, node: Node, parent: int, negated: bool) -> None:
        nodes, leaves = self.nodes, self.leaves
        if type(node) is Term or type(node) is Condition:
            nodes.extend((parent, -1, leaves.setdefault(node, len(leaves)), LACKS if negated else HAS))
        elif isinstance(node, Not):
            self._add(node.operand, parent, not negated)
        else:
            place = (len(nodes) - self._first) // 4
            nodes.extend((parent, -1, -1, ALL if isinstance(node, And) != negated else ANY))
            if isinstance(node, Near):
                self._add_near(node, place, LACKS if negated else HAS)
            else:
                for operand in node.operands:  # type: ignore[union-attr]
                    self._add(operand, place, negated)

    def _add_near(self, near: Near, parent: int, kind: int) -> None:
        """Some term of either side is followed by one of the other."""
        leaves = self.leaves
        left = [leaves.setdefault(term, len(leaves)) for term in near.left]
        right = [leaves.setdefault(term, len(leaves)) for term in near.right]
        for side, other in ((left, right), (right, left)):
            first = len(self.followers)
            self.followers.extend(other)
            for leaf in side:
                self.nodes.extend((parent, -1, -2 - len(self.followed) // 4, kind))
                self.followed.extend((leaf, first, first + len(other), near.distance))


class Compiler:
    def __init__(self, rules: Iterable[Node]) -> None:
        self.fields: dict[Field, int] = {("", None): BOTH, ("title", None): TITLE, ("text", None): TEXT}
        self.labels: dict[str, int] = {}
        forest = _Forest(rules)
        leaves, followers = list(forest.leaves), np.array(forest.followers, np.int32)
        followed, nodes = np.array(forest.followed, np.int32).reshape(-1, 4), np.array(forest.nodes).view(program.NODE)
        node_bounds = np.array(forest.bounds, np.int32)
        del forest

        terms, steps = self._terms_of(leaves)
        keys, term_keys, shares = _keys_of(terms, steps)
        is_plain = (terms["end_step"] - terms["first_step"] == 1) & ~np.isin(terms["field"], (TITLE, TEXT))
        is_plain[is_plain] = [_is_always_whole(leaves[at]) for at in np.flatnonzero(is_plain).tolist()]

        terms = np.concatenate([terms, terms.take(followed[:, 0])])
        for name, column in zip(("first_follower", "end_follower", "distance"), followed.T[1:], strict=True):
            terms[name][len(leaves) :] = column
        nodes["term"] = np.where(nodes["term"] < -1, len(leaves) - 2 - nodes["term"], nodes["term"])
        uses = np.bincount(np.concatenate([nodes["term"][nodes["term"] >= 0], followers]), minlength=len(terms))
        tests = _tests_of(terms, term_keys, shares, uses, is_plain, followers)
        nodes["key"] = np.append(tests.keys, -1)[nodes["term"]]

        entries, branches, postings, posted_keys = plan(nodes, node_bounds, tests)
        order = np.argsort(posted_keys, kind="stable")
        self.program = Program(
            *(entries, branches, node_bounds, nodes, terms, followers, steps, term_keys, keys),
            posting_bounds=np.searchsorted(posted_keys[order], np.arange(keys.size + 1)).astype(np.int32),
            postings=postings.take(order),
            unindexed=np.flatnonzero(np.bincount(postings["rule"], minlength=len(entries)) == 0).astype(np.int32),
        )

    def _terms_of(self, leaves: list[Term | Condition]) -> tuple[Array, Array]:
        """Return the leaves' rows, as yet without keys, and their steps."""
        terms, fields, labels = np.zeros(len(leaves), program.TERM), self.fields, self.labels
        named = ((leaf.field, leaf.measure if isinstance(leaf, Condition) else None) for leaf in leaves)
        terms["field"] = [fields.setdefault(field, len(fields)) for field in named]
        terms["label"] = [labels.setdefault(label, len(labels)) for label in map(label_of, leaves)]
        is_text = np.array([isinstance(leaf, Term) for leaf in leaves], np.bool_)
        texts = [leaf for leaf in leaves if isinstance(leaf, Term)]
        conditions = [leaf for leaf in leaves if isinstance(leaf, Condition)]
        steps, bounds = patterns([term.text for term in texts], np.array([term.cased for term in texts], np.bool_))
        terms["first_step"][is_text], terms["end_step"][is_text] = bounds[:-1], bounds[1:]
        terms["slop"][is_text] = [term.slop for term in texts]
        terms["usage"][is_text] = list(map(usage_of, texts))
        terms["low"][~is_text] = [condition.low for condition in conditions]
        terms["high"][~is_text] = [condition.high for condition in conditions]
        return terms, steps


def _keys_of(terms: Array, steps: Array) -> tuple[KeyTable, Array, Array]:
    """Give the terms their runs of keys. Return the table, those runs, and each key's share of documents.

    Where two words must be neighbours, their pair is the key, as it is far rarer than either. A condition has one key.
    """
    sizes = terms["end_step"] - terms["first_step"]
    owners, codes, prefixes = np.arange(len(terms)).repeat(sizes), steps["code"], steps["prefix"]
    term_salts = terms["field"].astype(np.uint64) * np.uint64(program.META_SALT) * (terms["field"] >= FIRST_META)
    salts, is_whole, is_stop = term_salts[owners], (steps["word"] > 0) & (prefixes == 0), np.isin(codes, stop_codes())

    is_paired = np.zeros(len(steps), np.bool_)  # with the next step
    is_next = (terms["slop"][owners[1:]] == 0) | (steps["link"][1:] != APART)
    is_paired[:-1] = (owners[:-1] == owners[1:]) & is_whole[:-1] & is_whole[1:] & is_next
    is_alone = ~is_paired & ~np.roll(is_paired, 1)
    pairs = codes * np.uint64(program.PAIR_FACTOR) + np.roll(codes, -1)
    hashes = np.where(is_paired, pairs, codes + np.uint64(program.PREFIX_SALT) * (prefixes > 0)) + salts
    cases: list[tuple[Array, Any]] = [
        (is_paired & (is_stop | np.roll(is_stop, -1)), _RARE),
        (is_paired, _RARE / 10),
        (prefixes > 0, np.where(prefixes > 3, _RARE, _FREQUENT)),
        (is_stop | (codes < 128), _COMMON),
        ((salts > 0) | (codes < 0x110000), _FREQUENT),  # the code of a single character is its code point
    ]
    shares = np.select([case for case, _ in cases], [share for _, share in cases], _RARE)

    keyed, conditions = is_paired | is_alone, np.flatnonzero(sizes == 0)
    owners = np.concatenate([owners[keyed], conditions])
    stems = (steps["stem"] + np.uint64(program.STEM_SALT) + salts)[prefixes >= STEM_LENGTH]
    measures = term_salts[conditions] + np.uint64(program.MEASURE_SALT)
    distinct, numbers = np.unique(np.concatenate([hashes[keyed], measures, stems]), return_inverse=True)
    key_shares = np.full(len(distinct), _COMMON)
    key_shares[numbers[: np.count_nonzero(keyed)]] = shares[keyed]
    counts = np.bincount(owners, minlength=len(terms))
    terms["first_key"], terms["end_key"] = counts.cumsum() - counts, counts.cumsum()

    lengths, initials = np.unique(prefixes[prefixes > 0]), _initials(steps[(prefixes > 0) & (prefixes < STEM_LENGTH)])
    has_pairs, has_variants = bool(is_paired.any()), bool(terms["usage"].any())
    by_hash, _ = table_of(distinct, slots_a_key=4)
    table = KeyTable(*_sieve(distinct), by_hash, len(distinct), lengths, initials, has_pairs, has_variants)
    return table, numbers[np.argsort(owners, kind="stable")].astype(np.int32), key_shares


def _initials(short_prefixes: Array) -> Array:
    initials = np.zeros(256, np.bool_)
    initials[0x80:] = len(short_prefixes) > 0
    for initial in np.unique(short_prefixes["initial"][short_prefixes["initial"] < 0x80]).tolist():
        initials[[initial, ord(chr(initial).upper())]] = True
    return initials


def _tests_of(terms: Array, term_keys: Array, shares: Array, uses: Array, is_plain: Array, followers: Array) -> Tests:
    """Test each term by its cheapest key. One that many rules use is dear: it would make candidates of them all.

    A side of a NEAR is guarded by the other side, and a term of several keys by the next cheapest, if that is rare.
    """
    owners, places = spread_runs(terms["first_key"], terms["end_key"] - terms["first_key"])
    keys = term_keys[places]
    costs = np.bincount(keys, uses[owners], len(shares)) * shares
    by_cost, firsts = keys[np.lexsort((costs[keys], owners))], np.searchsorted(owners, np.arange(len(terms)))
    cheapest = by_cost[firsts]

    tested = np.arange(len(terms), dtype=np.int32)
    tested[: len(is_plain)][is_plain] ^= -1
    guards, counts = np.full((len(terms), GUARDS), -1, np.int32), terms["end_follower"] - terms["first_follower"]
    several = np.flatnonzero(terms["end_key"] - terms["first_key"] > 1)
    several = several[shares[by_cost[firsts[several] + 1]] <= _RARE]
    guards[several] = by_cost[firsts[several] + 1, None]
    few = np.flatnonzero((counts > 0) & (counts <= GUARDS))
    steps = np.minimum(np.arange(GUARDS), counts[few, None] - 1)
    guards[few] = cheapest[followers[terms["first_follower"][few, None] + steps]]
    return Tests(cheapest, tested, costs[cheapest], guards)


def _is_always_whole(leaf: Term | Condition) -> bool:
    """A single letter or a figure can be a mere piece, of U.S. or 3.5, which only its neighbours tell."""
    word = leaf.text
    return (
        isinstance(leaf, Term) and not leaf.cased and len(word) > 2 and word.isascii() and word.rstrip("\0").isalpha()
    )


def _sieve(hashes: Array) -> tuple[Array, np.uint64]:
    bits = max(16, (_SIEVE_BITS_A_KEY * len(hashes)).bit_length())
    shift = np.uint64(64 - bits)
    places = hashes * np.uint64(program.SPREAD) >> shift
    sieve = np.zeros(1 << bits - 3, np.uint8)
    np.bitwise_or.at(sieve, places >> 3, (1 << (places & 7)).astype(np.uint8))
    return sieve, shift
