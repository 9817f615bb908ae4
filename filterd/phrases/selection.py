"""The phrases of a profile: sequences that its examples share, and that the background's words do not explain."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.phrases.mining import Budget, OverBudget, Sequences, gather, mine
from filterd.phrases.significance import expected_supports, t_scores
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import JOINED, NUMBER, SENTENCE_START, UNSPACED, WORD, Tokens

MAX_GAP = 2
MAX_WORDS = 6
MIN_T = 1.28  # one-sided 90%. Two examples cannot give more than √2

# These, MAX_GAP and MAX_WORDS bound the job. Only tables and many near-copies exceed the budget.
_TOKENS_READ = 16_000
_TOKENS_READ_OF_ONE = 2_000
_LONGEST_CLAUSE = 128
_BUDGET_WITH_GAPS = Budget(work=1_000_000)


class MinedPhrase(NamedTuple):
    text: str
    codes: tuple[int, ...]
    support: int  # the examples that have it
    t: float  # the usual t, not the thesis's, so that it means the same for any number of examples


class _Clauses(NamedTuple):
    """The examples as the miner takes them."""

    words: Array
    bounds: Array
    examples: Array  # by clause
    tokens: Array  # beside `words`: the index of each one's token
    content: Array  # beside `words`: how many words up to here are not stop words
    codes: Array  # by word id


def profile_phrases(tokens: Tokens, frequency: Callable[[Array], Array], limit: int) -> list[MinedPhrase]:
    """Return up to `limit` significant phrases of the examples in `tokens`, best first.

    `frequency` gives each word code's probability in the background. A phrase is in two examples or more, and has no
    stop word or number. At a low support "crude oil" would vanish into longer and rarer sequences, so the support
    starts high, and is lowered only while phrases are lacking.
    """
    example_count = len(tokens.bounds) // 2
    if example_count < 2 or limit < 1 or not len(tokens.codes):
        return []
    clauses = _clauses(tokens, example_count)
    phrases: dict[tuple[int, ...], MinedPhrase] = {}
    for support in _supports_to_try(example_count):
        for phrase in _significant(tokens, clauses, _mine(clauses, support), frequency, limit):
            phrases.setdefault(phrase.codes, phrase)
        if len(phrases) >= limit:
            break
    return sorted(phrases.values(), key=lambda phrase: -phrase.t)[:limit]


def _supports_to_try(example_count: int) -> list[int]:
    return sorted({max(2, example_count // share) for share in (4, 10, 25)}, reverse=True)


def _mine(clauses: _Clauses, support: int) -> Sequences:
    run = partial(mine, clauses.words, clauses.bounds, support, owners=clauses.examples, cut_at=MAX_WORDS)
    try:
        return run(MAX_GAP, budget=_BUDGET_WITH_GAPS)
    except OverBudget:
        return run(0)  # each word then starts one sequence at most


def _clauses(tokens: Tokens, example_count: int) -> _Clauses:
    """Take the start of each example, and cut it at punctuation."""
    share = max(1, min(_TOKENS_READ_OF_ONE, _TOKENS_READ // example_count))
    starts = tokens.bounds[:-1:2]
    read = np.stack((starts, np.minimum(starts + share, tokens.bounds[2::2])), axis=1).ravel()
    indices, example_bounds = gather(read, np.arange(0, len(read), 2))
    flags = tokens.flags[indices]

    # A mark with a spaced word hard on each side (U.S, long-term) is inside a phrase. Any other mark ends one.
    is_mark = flags & WORD == 0
    breaks = flags & SENTENCE_START > 0
    breaks[1:] |= is_mark[:-1] & ((flags[1:] & flags[:-1] & JOINED == 0) | (flags[1:] & UNSPACED > 0))
    breaks[::_LONGEST_CLAUSE] |= np.maximum.reduceat(breaks, np.arange(0, len(breaks), _LONGEST_CLAUSE)) == 0

    codes, words = np.unique(tokens.codes[indices], return_inverse=True)
    stops = stop_codes()
    is_stop = stops.take(stops.searchsorted(codes), mode="clip") == codes
    is_content = ~(is_stop[words] | is_mark)
    words[~is_content | (flags & NUMBER > 0)] = -1

    # Characters with others skipped between them are no word, so each is padded to fill the gap by itself.
    widths = np.where(flags & UNSPACED, MAX_GAP + 1, 1)
    places = widths.cumsum() - widths
    padded = np.full(widths.sum(), -1, np.int32)
    padded[places] = words
    clause_starts = breaks.nonzero()[0]
    examples = example_bounds.searchsorted(clause_starts, "right") - 1
    bounds = np.append(places[clause_starts], len(padded))
    return _Clauses(padded, bounds, examples, indices.repeat(widths), is_content.cumsum().repeat(widths), codes)


def _significant(
    tokens: Tokens, clauses: _Clauses, found: Sequences, frequency: Callable[[Array], Array], limit: int
) -> list[MinedPhrase]:
    if not len(found.supports):
        return []
    codes = clauses.codes[found.words]
    lengths = clauses.tokens[clauses.bounds[1:] - 1] - clauses.tokens[clauses.bounds[:-1]] + 1
    expected = expected_supports(frequency(codes), found.bounds, lengths, MAX_GAP)
    scores = t_scores(found.supports, expected, 1)
    best = (-scores).argsort(kind="stable")[:limit]

    best = best[scores[best] >= MIN_T]
    chosen = found.take(best)
    code_list, bounds = clauses.codes[chosen.words].tolist(), chosen.bounds.tolist()
    code_tuples = (tuple(code_list[start:end]) for start, end in pairwise(bounds))
    texts = _readable(tokens, clauses, chosen)
    return list(map(MinedPhrase, texts, code_tuples, chosen.supports.tolist(), scores[best].tolist()))


def _readable(tokens: Tokens, clauses: _Clauses, phrases: Sequences) -> Iterator[str]:
    """Spell each phrase as one example has it: with its stop words and hyphens, but no other word that it skips."""
    places = clauses.tokens[phrases.positions]
    starts, ends = tokens.starts[places].tolist(), tokens.ends[places].tolist()
    content = clauses.content[phrases.positions].tolist()
    buffer = tokens.buffer.data
    for first, last in pairwise(phrases.bounds.tolist()):
        parts: list[bytes | memoryview] = [buffer[starts[first] : ends[first]]]
        for word in range(first + 1, last):
            if content[word] - content[word - 1] > 1:
                parts += b" ", buffer[starts[word] : ends[word]]
            else:
                parts.append(buffer[ends[word - 1] : ends[word]])
        yield " ".join(b"".join(parts).decode().lower().split())
