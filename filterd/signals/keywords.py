"""Keywords: where a document mentions a profile's, how prominently, and what that does to its margin.

They are matched as a rule's phrases are, so names, symbols and identifiers stay whole. A passing mention adds a little
to the margin, and a prominent one lifts it to a floor that the other signals cannot undo.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, kernel, lean_kernel
from filterd.core.packing import concatenated
from filterd.model.schema import Keyword, Keywords, Scoring
from filterd.rules.program import KEYWORD, LITERAL
from filterd.rules.terms import Alphabet, alphabet_for
from filterd.signals.batch import TokenisedBatch
from filterd.signals.mentions import LEAD_TOKENS, FormTable, form_table, next_mention, prominence_at
from filterd.signals.protocol import UNLIMITED
from filterd.signals.terms.vectors import Vectors
from filterd.text.tokens import Tokens

# Set by judgement. Stored floors and biases depend on them, so they are part of the model format.
KEYWORD_FLOOR = 1.75  # the margin of a prominent keyword: an even chance
MENTION_MARGIN = 2.0  # added by passing mentions, as their prominence nears 1
NEGATED_MARGIN = 12.0  # how far below 0 negated keywords put it, likewise

_WANTED, _IDENTIFIER, _NEGATED = range(3)
_NO_KEYWORDS = Keywords((), 0.0)
_ROWS_AT_ONCE = 1 << 12


class Mentions(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    prominences: Array  # of the wanted keywords together
    negated: Array  # likewise
    stretches: Array  # the first and last token of the first wanted mention, or -1
    size: int  # the number of documents that were searched

    def of_first(self, size: int) -> "Mentions":
        end = self.documents.searchsorted(size)
        return Mentions._make([*(column[:end] for column in self[:5]), size])

    @property
    def prominent(self) -> Array:
        prominent: Array = (self.prominences >= 1) & (self.negated == 0)
        return prominent

    def added_to(self, margins: Array) -> Array:
        """Return the pairs' margins with what the mentions add or take, before the floor."""
        raised = margins + MENTION_MARGIN * np.minimum(self.prominences, 1)
        lowered: Array = raised - np.minimum(self.negated, 1) * (NEGATED_MARGIN + np.maximum(raised, 0))
        return lowered


class KeywordMatcher:
    """Profiles are numbered by their place. Some may have no keywords."""

    def __init__(self, scorings: Sequence[Scoring]) -> None:
        listed = [
            (place, one)
            for place, scoring in enumerate(scorings)
            if scoring.keywords
            for one in scoring.keywords.listed
        ]
        uses = [(form, place, _role_of(one)) for place, one in listed for form in one.forms]
        self._table = form_table(uses, [KEYWORD if one.variants else LITERAL for _, one in listed for _ in one.forms])
        self._floors = np.array([scoring.keywords.floor if scoring.keywords else 0.0 for scoring in scorings])
        self._biases = np.array([scoring.keywords.bias if scoring.keywords else 0.0 for scoring in scorings])
        self._moves_both = np.array(
            [bool(scoring.keywords and not scoring.keywords.moves_floor_only) for scoring in scorings]
        )
        self._pivots = np.array([scoring.pivot for scoring in scorings])
        changes = [scoring.keywords or _NO_KEYWORDS for scoring in scorings]
        self._terms, self._bounds = concatenated([one.terms for one in changes], np.uint64)
        self._weights = concatenated([one.weights for one in changes], np.float32)[0]

    def find(self, tokens: Tokens, enough: int = UNLIMITED) -> Mentions:
        """Stop soon after `enough` pairs."""
        parts, size, width = [np.empty((0, 6))], 0, len(self._floors)
        row_of, reached, alphabet = (
            np.empty(width, np.int64),
            np.zeros((width, 2), np.int64),
            alphabet_for(tokens),
        )
        while 2 * size + 1 < len(tokens.bounds) and enough > 0:
            rows = np.empty((width + _ROWS_AT_ONCE, 6))
            row_of.fill(-1)
            count, size = _tally(self._table, tokens, alphabet, size, row_of, reached, rows)
            parts.append(rows[:count])
            enough -= count
        tallies = np.concatenate(parts)
        documents, profiles = tallies[:, :2].T.astype(np.int64)
        order = np.argsort(documents * width + profiles)
        prominences, negated = tallies[order, 2:4].T
        return Mentions(
            documents[order], profiles[order], prominences, negated, tallies[order, 4:].astype(np.int64), size
        )

    def applied(self, batch: TokenisedBatch, mentions: Mentions, margins: Array) -> Array:
        """Return the final margins of the pairs with mentions, from those that the other signals gave them."""
        pairs, margins = (mentions.documents, mentions.profiles), mentions.added_to(margins)
        floors = self._floors[mentions.profiles] + np.log(np.maximum(mentions.prominences, 1))
        changes = self._biases[mentions.profiles]
        if len(self._terms):
            lengths = np.sqrt(batch.vectors.squared_norms[pairs[0]] + self._pivots[pairs[1]] + 1e-9)
            changes += _term_sums(batch.vectors, *pairs, self._terms, self._weights, self._bounds) / lengths
        # A soft maximum, so that prominence and the other signals still order the documents that a keyword delivers.
        lifted = np.logaddexp(margins + changes * self._moves_both[mentions.profiles], floors + changes)
        return np.where(mentions.prominent, lifted, margins)

    def stretches(self, tokens: Tokens, most: int) -> Array:
        """Return the first and last token of the wanted mentions, up to `most`, for a batch of one document."""
        return _list_mentions(self._table, tokens, alphabet_for(tokens), most)


def _role_of(keyword: Keyword) -> int:
    """Nothing else can find an identifier's documents, so every mention of one is prominent."""
    return _NEGATED if keyword.negated else _IDENTIFIER if keyword.kind == "identifier" else _WANTED


@lean_kernel
def _tally(
    table: FormTable, tokens: Tokens, alphabet: Alphabet, first: int, row_of: Array, reached: Array, rows: Array
) -> tuple[int, int]:
    """From the document `first` on, write the columns of `Mentions`, as a row for each pair, while there is room.

    Return the number of rows, and the next document. Mentions that overlap count once.
    """
    size = 0
    for document in range(first, len(tokens.bounds) // 2):
        if size + len(row_of) > len(rows):
            return size, document
        first_row = size
        for segment in range(2 * document, 2 * document + 2):
            token, form, after = next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
            while form >= 0:
                profile, role = table.forms[form].profile, table.forms[form].tag
                if row_of[profile] < first_row:
                    rows[size, 0], rows[size, 1] = document, profile
                    rows[size, 2], rows[size, 3], rows[size, 4], rows[size, 5] = 0, 0, -1, -1
                    row_of[profile], size = size, size + 1
                row, side = row_of[profile], np.int64(role == _NEGATED)
                is_sure = role == _IDENTIFIER or token < tokens.bounds[2 * document + 1] + LEAD_TOKENS
                if token >= reached[profile, side]:
                    rows[row, 2 + side] += max(prominence_at(tokens, document, token), is_sure)
                elif is_sure:
                    rows[row, 2 + side] = max(rows[row, 2 + side], 1)
                reached[profile, side] = max(reached[profile, side], after)
                if not side and (rows[row, 4] < 0 or rows[row, 4] == token):
                    rows[row, 4], rows[row, 5] = token, max(rows[row, 5], after - 1)
                token, form, after = next_mention(table, tokens, alphabet, segment, token, form)
    return size, len(tokens.bounds) // 2


@kernel
def _list_mentions(table: FormTable, tokens: Tokens, alphabet: Alphabet, most: int) -> Array:
    found, size = np.empty((most, 2), np.int64), 0
    for segment in range(2):
        token, form, after = next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
        while form >= 0 and size < most:
            found[size, 0], found[size, 1] = token, after - 1
            size += table.forms[form].tag != _NEGATED
            token, form, after = next_mention(table, tokens, alphabet, segment, token, form)
    return found[:size]


@kernel
def _term_sums(
    vectors: Vectors, documents: Array, profiles: Array, terms: Array, weights: Array, bounds: Array
) -> Array:
    sums = np.zeros(len(documents))
    for pair, profile in enumerate(profiles):
        profile_terms = terms[bounds[profile] : bounds[profile + 1]]
        for at in range(
            vectors.bounds[documents[pair]], vectors.bounds[documents[pair] + 1] if len(profile_terms) else 0
        ):
            place = np.searchsorted(profile_terms, vectors.terms[at]) % len(profile_terms)
            if profile_terms[place] == vectors.terms[at]:
                sums[pair] += vectors.values[at] * weights[bounds[profile] + place]
    return sums
