"""Compiled rules, as the kernels read them.

A key is something that a document can contain: a word, a prefix, a pair of neighbouring words, or a value that a
condition measures. The kernels find a document's keys, and evaluate only the rules that are posted under them.
"""

from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import HashTable
from filterd.core.kernel import Array

HOLDS, FAILS = -1, -2
"""Where a rule's branches end."""

BOTH, TITLE, TEXT, FIRST_META = range(4)
"""Fields. The metadata keys that the rules name, with each way to measure them, are numbered from FIRST_META."""

LITERAL, RULE_TERM, KEYWORD, NAME, TICKER = range(5)
"""What a term is used as. Each is matched as the one before, but:

- RULE_TERM finds a word that is broken at a line's end. It is not found in a link's query, nor with other tones.
- KEYWORD finds a word with a hyphen inside, and stays within a sentence.
- NAME finds a word with an apostrophe inside, passes over initials, needs its commas and colons, and is no piece of a
  longer word.
- TICKER has no hyphen, apostrophe or initial inside, and is not found in a line of capitals or in a longer code.
"""

# A key's hash is a word code plus salts.
PREFIX_SALT = 0xD6E8FEB86659FD93
STEM_SALT = 0xA0761D6478BD642F  # marks the stems of long prefixes, so that most words need no folding
MEASURE_SALT = 0x589965CC75374CC3  # in place of a word code
META_SALT = 0xE7037ED1A0B428DB  # times the field
PAIR_FACTOR = 0x8EBC6AF09C88C6E3  # times the first word's code
SPREAD = 0x2545F4914F6CDD1D  # takes a hash to its bit of the sieve

STEP = np.dtype(
    [
        *[("link", "i4"), ("code", "u8"), ("stem", "u8"), ("prefix", "i4")],
        *[("cased_code", "u8"), ("cased_prefix", "i4"), ("initial", "u4"), ("word", "u1"), ("edges", "u1")],
        *[("mark_before", "u1"), ("tones", "u2")],
    ],
    align=True,
)
"""What one token must be, for a term to match. patterns.py has the values of `link` and `edges`.

`prefix` is the folded length of a `prefix*`, or 0 for a whole word. `cased_code` is that of the spelling with its case
and accents, or 0 where they are ignored. `initial` is the first folded character. `word` is WORD, or 0 for a mark.
`mark_before` is the ASCII mark that the term has before it, or 0. `tones` are those of text/syllables.py, or 0.
"""
TERM = np.dtype(
    [
        *[(name, "i4") for name in ("first_step", "end_step", "first_key", "end_key", "slop", "field")],
        *[(name, "i4") for name in ("first_follower", "end_follower", "distance", "label", "usage")],
        *[("low", "f8"), ("high", "f8")],
    ]
)
"""A term has steps. One side of a NEAR also has followers, one of which must come within `distance` words after it.
A condition has no steps, and needs a measure from `low` to `high`."""
NODE = np.dtype([("parent", "i4"), ("key", "i4"), ("term", "i4"), ("kind", "i4")])
"""A rule's tree in prefix order, with each NOT pushed down to the terms. It tells which terms made the rule hold.
`parent` counts from the rule's root."""
HAS, LACKS, ALL, ANY = range(4)
"""Kinds of node."""
BRANCH = np.dtype([(name, "i4") for name in ("key", "term", "if_true", "if_false")])
"""A test of one term, and the branches to take next. `key` is one that the term needs; where having it is enough,
`term` is the term's complement, `~term`."""


GUARDS = 3
POSTING = np.dtype([("rule", "i4"), ("guards", "i4", GUARDS)])
"""A rule under one of its keys. A document with that key needs one of the guards too, which spares most a visit."""


class KeyTable(NamedTuple):
    sieve: Array  # uint8: a bit for each value of a spread hash's top bits, set where a key may have it
    sieve_shift: np.uint64
    numbers: HashTable  # from a key's hash to its number
    size: int  # the number of keys

    prefix_lengths: Array  # int32, ascending
    short_initials: Array  # bool: the first bytes of words that may start with a prefix shorter than a stem
    has_pairs: bool
    has_variants: bool  # some term is not LITERAL


class Program(NamedTuple):
    entries: Array  # int32: each rule's first branch
    branches: Array  # BRANCH
    node_bounds: Array  # int32: of each rule
    nodes: Array  # NODE
    terms: Array  # TERM
    followers: Array  # int32: terms
    steps: Array  # STEP
    term_keys: Array  # int32: the keys that each term needs, starting with one found at its first step

    keys: KeyTable
    posting_bounds: Array  # int32: key k makes candidates of `postings[posting_bounds[k]:posting_bounds[k+1]]`
    postings: Array  # POSTING
    unindexed: Array  # int32: the rules that need no key, such as `NOT lottery`
