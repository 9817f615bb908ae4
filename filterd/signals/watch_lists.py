"""Watch lists: which of a profile's entities a document mentions, and how prominently."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.columns import Column, objects
from filterd.core.kernel import Array, kernel
from filterd.core.limits import quote
from filterd.core.records import Document
from filterd.model.schema import TrainedProfile
from filterd.rules.program import LITERAL, NAME, TICKER
from filterd.rules.terms import Alphabet, alphabet_for
from filterd.signals.mentions import FormTable, form_table, next_mention, prominence_at
from filterd.text.places import as_written
from filterd.text.tokens import Tokens, tokenise

MOST_NAMED_ENTITIES = 100

_COMMON_SHARE = 0.02
_LEAST_COMMON_COUNT = 5
_MOST_COMMON_NAMES = 10


class Sightings(NamedTuple):
    """The pairs of a document and a profile that has an entity there, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    scores: Array  # from the most prominent entity: 0.75 for a title, 0.5 for a lead, 0.2 for a passing mention
    bounds: Array  # of each pair's entities, the most prominent first
    entities: Array
    stretches: Array  # the first and last token of each entity's first mention


class WatchMatcher:
    """Profiles are numbered by their place. Some may have no list."""

    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self.has_list = np.array([bool(profile.watched) for profile in profiles], np.bool_)
        listed = [(place, entity) for place, profile in enumerate(profiles) for entity in profile.watched or ()]
        self._names = objects(entity.text for _, entity in listed)
        uses, usages = [], []
        for number, (place, entity) in enumerate(listed):
            uses += [(form, place, number) for form in entity.forms + entity.tickers]
            usages += [NAME if entity.variants else LITERAL] * len(entity.forms) + [TICKER] * len(entity.tickers)
        self._table = form_table(uses, usages)

    def find(self, tokens: Tokens) -> Sightings:
        rows = self._rows(tokens, 0)
        documents, profiles, entities, firsts, lasts = rows[:, :5].T.astype(np.int64)
        order = np.lexsort((firsts, -rows[:, 5], profiles, documents))
        starts = np.flatnonzero(np.diff(documents[order] * len(self.has_list) + profiles[order], prepend=-1))
        best = order[starts]
        scores, stretches = rows[best, 5] / (rows[best, 5] + 1), np.column_stack((firsts, lasts))[order]
        return Sightings(documents[best], profiles[best], scores, np.r_[starts, len(order)], entities[order], stretches)

    def names(self, sightings: Sightings, pairs: Array) -> Column:
        return _leading(self._names[sightings.entities], sightings, pairs, MOST_NAMED_ENTITIES)

    def spellings(self, tokens: Tokens, sightings: Sightings, pairs: Array, most: int) -> Column:
        """Return each pair's first few entities as the document writes them."""
        rows = _leading(self._names, sightings, pairs, most).rows
        written, numbers = as_written(tokens, sightings.stretches[rows[rows >= 0]])
        rows[rows >= 0] = numbers
        return Column(objects(written), rows)

    def stretches(self, tokens: Tokens, most: int) -> Array:
        """Return the first and last token of the mentions, up to `most`."""
        return self._rows(tokens, most)[:, 3:5].astype(np.int64)

    def _rows(self, tokens: Tokens, listed: int) -> Array:
        return _tally(self._table, tokens, alphabet_for(tokens), len(self.has_list), len(self._names), listed)


def common_names(profile: TrainedProfile, documents: Sequence[Document]) -> list[str]:
    """Warn of each name or alias that is in so many of the documents that it probably means something else there."""
    if not profile.watched:
        return []
    tokens = tokenise(documents)
    sightings = WatchMatcher([profile]).find(tokens)
    written, numbers = as_written(tokens, sightings.stretches)
    spellings = [written[number] for number in numbers.tolist()]
    counts = Counter(zip(sightings.entities.tolist(), map(str.casefold, spellings), strict=True))
    shown = {spelling.casefold(): spelling for spelling in sorted(written)}  # small letters sort last
    return [
        f"{quote(shown[spelling])} counts as {quote(profile.watched[entity].text)} in {count:,} of "
        f"{len(documents):,} documents; if it means something else there, take it off the watch list"
        for (entity, spelling), count in counts.most_common(_MOST_COMMON_NAMES)
        if count >= max(_COMMON_SHARE * len(documents), _LEAST_COMMON_COUNT)
    ]


def _leading(values: Array, sightings: Sightings, pairs: Array, most: int) -> Column:
    firsts = sightings.bounds[pairs]
    return Column.of_runs(values, firsts, np.minimum(sightings.bounds[pairs + 1] - firsts, most))


@kernel
def _tally(table: FormTable, tokens: Tokens, alphabet: Alphabet, profiles: int, entities: int, listed: int) -> Array:
    """Return rows of a document, profile, entity, first and last token, and prominence.

    There is a row for each entity of a document or, if `listed`, for so many single mentions. A name inside a longer
    one of the same list is no mention: "Bank of America" is not America.
    """
    rows, size = np.empty((256, 6)), 0
    row_of, counted_at, longest = np.full(entities, -1), np.full(entities, -1), np.zeros((profiles, 2), np.int64)
    for document in range(len(tokens.bounds) // 2):
        first_row = size
        for segment in range(2 * document, 2 * document + 2):
            token, form, after = next_mention(table, tokens, alphabet, segment, tokens.bounds[segment], np.int64(-1))
            while form >= 0 and not 0 < listed <= size:
                profile, entity = table.forms[form].profile, table.forms[form].tag
                is_shared_alias = token == longest[profile, 0] and after == longest[profile, 1]
                if (after > longest[profile, 1] or is_shared_alias) and counted_at[entity] != token:
                    longest[profile, 0], longest[profile, 1], counted_at[entity] = token, after, token
                    if listed or row_of[entity] < first_row:
                        rows = rows if size < len(rows) else np.concatenate((rows, rows))
                        rows[size, 0], rows[size, 1], rows[size, 2] = document, profile, entity
                        rows[size, 3], rows[size, 4], rows[size, 5] = token, after - 1, 0
                        row_of[entity], size = size, size + 1
                    rows[row_of[entity], 5] += prominence_at(tokens, document, token)
                token, form, after = next_mention(table, tokens, alphabet, segment, token, form)
    return rows[:size]
