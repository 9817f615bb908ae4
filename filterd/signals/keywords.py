"""Keywords: where a document mentions a profile's, how prominently, and what that does to its margin.

They are matched as a rule's phrases are, so names, symbols and identifiers stay whole. A passing mention adds a little
to the margin, and a prominent one lifts it to a floor that the other signals cannot undo.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, kernel
from filterd.core.packing import bounds_of, packed
from filterd.model.schema import Keyword, Scoring
from filterd.rules.patterns import Step, patterns
from filterd.rules.program import STEP
from filterd.rules.terms import Alphabet, alphabet_for, match_end
from filterd.rules.tree import Term
from filterd.signals.batch import TokenisedBatch
from filterd.signals.terms.vectors import Vectors
from filterd.text.tokens import Tokens

# Set by judgement. Stored floors and biases depend on them, so they are part of the model format.
# A keyword is prominent from a prominence of 1: in the title, in the text's lead, or often enough for its length.
TITLE_PROMINENCE = 3.0
LEAD_TOKENS = 40
TOKENS_A_MENTION = 120
ENOUGH_MENTIONS = 4  # however long the text
MENTION_MARGIN = 2.0  # added by passing mentions, as their prominence nears 1
NEGATED_MARGIN = 12.0  # how far below 0 negated keywords put it, likewise

_WANTED, _IDENTIFIER, _NEGATED = range(3)
_FORM = np.dtype([("first_step", "i4"), ("end_step", "i4"), ("profile", "i4"), ("role", "i4")])


class Mentions(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    prominences: Array  # of the wanted keywords together
    negated: Array  # likewise
    stretches: Array  # the first and last token of the first wanted mention, or -1

    @property
    def prominent(self) -> Array:
        prominent: Array = (self.prominences >= 1) & (self.negated == 0)
        return prominent

    def added_to(self, margins: Array) -> Array:
        """Return the pairs' margins with what the mentions add or take, before the floor."""
        raised = margins + MENTION_MARGIN * np.minimum(self.prominences, 1)
        lowered: Array = raised - np.minimum(self.negated, 1) * (NEGATED_MARGIN + np.maximum(raised, 0))
        return lowered


class _Table(NamedTuple):
    """The forms, grouped by the hash of their first token's code."""

    bounds: Array  # by hash
    shift: np.uint64
    codes: Array  # by form
    forms: Array  # _FORM
    steps: Array  # STEP


class KeywordMatcher:
    """Profiles are numbered by their place. Some may have no keywords."""

    def __init__(self, scorings: Sequence[Scoring]) -> None:
        self._table = _build_table([own.keywords.listed if own.keywords else () for own in scorings])
        self._floors = np.array([own.keywords.floor if own.keywords else 0.0 for own in scorings])
        self._biases = np.array([own.keywords.bias if own.keywords else 0.0 for own in scorings])
        self._pivots = np.array([own.pivot for own in scorings])
        self._terms, self._bounds = packed([own.keywords.terms if own.keywords else b"" for own in scorings], "<u8")
        self._weights = packed([own.keywords.weights if own.keywords else b"" for own in scorings], "<f4")[0]

    def find(self, tokens: Tokens) -> Mentions:
        tallies = _tally(self._table, tokens, alphabet_for(tokens), len(self._floors))
        documents, profiles = tallies[:, :2].T.astype(np.int64)
        order = np.argsort(documents * len(self._floors) + profiles)
        prominences, negated = tallies[order, 2:4].T
        return Mentions(documents[order], profiles[order], prominences, negated, tallies[order, 4:].astype(np.int64))

    def applied(self, batch: TokenisedBatch, mentions: Mentions, margins: Array) -> Array:
        """Return the final margins of the pairs with mentions, from those that the other signals gave them."""
        pairs, margins = (mentions.documents, mentions.profiles), mentions.added_to(margins)
        # A soft maximum, so that prominence and the other signals still order the documents that a keyword delivers.
        floors = self._floors[mentions.profiles] + np.log(np.maximum(mentions.prominences, 1))
        lifted = np.logaddexp(margins, floors) + self._biases[mentions.profiles]
        if len(self._terms):
            lengths = np.sqrt(batch.vectors.squared_norms[pairs[0]] + self._pivots[pairs[1]] + 1e-9)
            lifted += _doubts(batch.vectors, *pairs, self._terms, self._weights, self._bounds) / lengths
        return np.where(mentions.prominent, lifted, margins)

    def stretches(self, tokens: Tokens, most: int) -> Array:
        """Return the first and last token of the wanted mentions, up to `most`, for a batch of one document."""
        return _list_mentions(self._table, tokens, alphabet_for(tokens), most)


def _build_table(keywords: Sequence[Sequence[Keyword]]) -> _Table:
    uses = [(form, place, _role_of(one)) for place, own in enumerate(keywords) for one in own for form in one.forms]
    numbers = {form: number for number, form in enumerate(dict.fromkeys(form for form, _, _ in uses))}
    steps = list(_steps_of(list(numbers)))
    bounds = bounds_of(map(len, steps)).tolist()
    forms = np.array([(*bounds[numbers[form] : numbers[form] + 2], *rest) for form, *rest in uses], _FORM)
    forms = forms[forms["first_step"] < forms["end_step"]]
    all_steps = np.array([step for own in steps for step in own], STEP)

    codes = all_steps["code"][forms["first_step"]]
    bits = max(10, (8 * len(numbers)).bit_length())
    hashes = (codes * HASH_MULTIPLIER >> np.uint64(64 - bits)).astype(np.int64)
    order = np.lexsort((forms["first_step"], hashes))  # so profiles that share a form stand together
    starts = np.r_[0, np.cumsum(np.bincount(hashes, minlength=1 << bits))].astype(np.int32)
    return _Table(starts, np.uint64(64 - bits), codes[order], forms[order], all_steps)


def _role_of(keyword: Keyword) -> int:
    """Nothing else can find an identifier's documents, so every mention of one is prominent."""
    return _NEGATED if keyword.negated else _IDENTIFIER if keyword.kind == "identifier" else _WANTED


def _steps_of(forms: list[str]) -> Iterator[list[Step]]:
    """Case matters only for the words that have a capital."""
    cased = [form for form in forms if form != form.lower()]
    as_written = dict(zip(cased, patterns([Term(form, cased=True) for form in cased]), strict=True))
    in_lower_case = dict(zip(cased, patterns([Term(form.lower(), cased=True) for form in cased]), strict=True))
    for form, steps in zip(forms, patterns([Term(form) for form in forms]), strict=True):
        if form in as_written:
            alternatives = zip(steps, as_written[form], in_lower_case[form], strict=False)
            steps = [plain if written == lowered else written for plain, written, lowered in alternatives]
        yield steps


@kernel
def _next_mention(
    table: _Table, tokens: Tokens, alphabet: Alphabet, segment: int, token: int, form: Any
) -> tuple[int, int, int]:
    """Return the next token of a title or text where a form matches, that form and the match's end; or a form of -1.

    At `token` itself only the forms after `form` are tried.
    """
    for at in range(token, tokens.bounds[segment + 1]):
        code = tokens.codes[at]
        row = code * HASH_MULTIPLIER >> table.shift
        failed = -1
        for tried in range(max(table.bounds[row], form + 1 if at == token else 0), table.bounds[row + np.uint64(1)]):
            own = table.forms[tried]
            if table.codes[tried] == code and own.first_step != failed:
                slop: Any = np.int64(0)
                end = match_end(table.steps[own.first_step : own.end_step], slop, tokens, segment, at, alphabet)
                if end >= 0:
                    return at, tried, end
                failed = own.first_step
    return token, -1, token


@kernel
def _tally(table: _Table, tokens: Tokens, alphabet: Alphabet, profiles: int) -> Array:
    """Return a row for each pair with a mention: the columns of `Mentions`. Mentions that overlap count once."""
    rows, size = np.empty((256, 6)), 0
    row_of, reached = np.full(profiles, -1), np.zeros((profiles, 2), np.int64)
    for document in range(len(tokens.bounds) // 2):
        first_row = size
        text, end = tokens.bounds[2 * document + 1 : 2 * document + 3]
        share = 1 / min(max((end - text) / TOKENS_A_MENTION, 1), ENOUGH_MENTIONS)
        for segment in range(2 * document, 2 * document + 2):
            token, form, after = _next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
            while form >= 0:
                profile, role = table.forms[form].profile, table.forms[form].role
                if row_of[profile] < first_row:
                    rows = rows if size < len(rows) else np.concatenate((rows, rows))
                    rows[size, 0], rows[size, 1], rows[size, 2:4], rows[size, 4:] = document, profile, 0, -1
                    row_of[profile], size = size, size + 1
                row, side = row_of[profile], np.int64(role == _NEGATED)
                is_sure = role == _IDENTIFIER or token < text + LEAD_TOKENS
                if token >= reached[profile, side]:
                    rows[row, 2 + side] += TITLE_PROMINENCE if token < text else 1 if is_sure else share
                elif is_sure:
                    rows[row, 2 + side] = max(rows[row, 2 + side], 1)
                reached[profile, side] = max(reached[profile, side], after)
                if not side and (rows[row, 4] < 0 or rows[row, 4] == token):
                    rows[row, 4], rows[row, 5] = token, max(rows[row, 5], after - 1)
                token, form, after = _next_mention(table, tokens, alphabet, segment, token, form)
    return rows[:size]


@kernel
def _list_mentions(table: _Table, tokens: Tokens, alphabet: Alphabet, most: int) -> Array:
    found, size = np.empty((most, 2), np.int64), 0
    for segment in range(2):
        token, form, after = _next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
        while form >= 0 and size < most:
            found[size, 0], found[size, 1] = token, after - 1
            size += table.forms[form].role != _NEGATED
            token, form, after = _next_mention(table, tokens, alphabet, segment, token, form)
    return found[:size]


@kernel
def _doubts(vectors: Vectors, documents: Array, profiles: Array, terms: Array, weights: Array, bounds: Array) -> Array:
    sums = np.zeros(len(documents))
    for pair, profile in enumerate(profiles):
        own = terms[bounds[profile] : bounds[profile + 1]]
        for at in range(vectors.bounds[documents[pair]], vectors.bounds[documents[pair] + 1] if len(own) else 0):
            place = np.searchsorted(own, vectors.terms[at]) % len(own)
            if own[place] == vectors.terms[at]:
                sums[pair] += vectors.values[at] * weights[bounds[profile] + place]
    return sums
