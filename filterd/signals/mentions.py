"""Finding the forms of keywords and of watched names, as a rule's phrases are found, and how prominent each is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, inlined, subroutine
from filterd.core.packing import spread_runs
from filterd.rules.patterns import patterns
from filterd.rules.terms import MAX_SKIPPED_MARKS, Alphabet, match_end
from filterd.text.tokens import WORD, Tokens

# Set by judgement. Stored floors and biases depend on them, so they are part of the model format.
# A name is prominent from a prominence of 1: in the title, in the text's lead, or often enough for its length.
TITLE_PROMINENCE = 3.0
LEAD_TOKENS = 40
TOKENS_A_MENTION = 120
ENOUGH_MENTIONS = 4  # however long the text

_FORM = np.dtype([("first_step", "i4"), ("end_step", "i4"), ("profile", "i4"), ("tag", "i4"), ("second_word", "u8")])
"""`second_word` is the code of a word that must be the next, or 0. Many forms may share a first."""


class FormTable(NamedTuple):
    """The forms, grouped by the hash of their first token's code, and there the longest first."""

    bounds: Array  # by hash
    shift: np.uint64
    codes: Array  # by form
    forms: Array  # _FORM
    steps: Array  # STEP


def form_table(uses: Sequence[tuple[str, int, int]]) -> FormTable:
    """Each use is a form, its profile, and a tag that means something to the caller."""
    numbers: dict[str, int] = {}
    own = np.array([numbers.setdefault(form, len(numbers)) for form, _, _ in uses], np.int64)
    all_steps, firsts, ends = _steps_of(list(numbers))
    forms = np.zeros(len(uses), _FORM)
    forms["first_step"], forms["end_step"] = firsts[own], ends[own]
    forms["profile"], forms["tag"] = [profile for _, profile, _ in uses], [tag for _, _, tag in uses]
    forms = forms.compress(forms["first_step"] < forms["end_step"])
    second = np.minimum(forms["first_step"] + 1, forms["end_step"] - 1)
    is_whole_word = (all_steps["word"] > 0) & (all_steps["prefix"] == 0)
    has_second = (forms["end_step"] - forms["first_step"] > 1) & is_whole_word[second]
    forms["second_word"] = all_steps["code"][second] * has_second

    codes = all_steps["code"][forms["first_step"]]
    bits = max(10, (8 * len(numbers)).bit_length())
    hashes = (codes * HASH_MULTIPLIER >> np.uint64(64 - bits)).astype(np.int64)
    # Profiles that share a form stand together.
    order = np.lexsort((forms["first_step"], forms["first_step"] - forms["end_step"], hashes))
    starts = np.r_[0, np.cumsum(np.bincount(hashes, minlength=1 << bits))].astype(np.int32)
    return FormTable(starts, np.uint64(64 - bits), codes[order], forms.take(order), all_steps)


@inlined
def prominence_at(tokens: Tokens, document: int, token: int) -> float:
    """Return what one mention adds."""
    text, end = tokens.bounds[2 * document + 1], tokens.bounds[2 * document + 2]
    if token < text + LEAD_TOKENS:
        return TITLE_PROMINENCE if token < text else 1.0
    return float(1 / min(max((end - text) / TOKENS_A_MENTION, 1), ENOUGH_MENTIONS))


def _steps_of(forms: list[str]) -> tuple[Array, Array, Array]:
    """Return the steps, and where each form's start and end. Case matters only for the words that have a capital."""
    steps, bounds = patterns(forms, np.zeros(len(forms), np.bool_))
    cased = np.flatnonzero([form != form.lower() for form in forms])
    texts, always = [forms[at] for at in cased.tolist()], np.ones(len(cased), np.bool_)
    (written, written_bounds), (lowered, lowered_bounds) = (
        patterns(texts, always),
        patterns([*map(str.lower, texts)], always),
    )
    firsts, ends = bounds[:-1], bounds[1:].copy()
    sizes = np.min([(ends - firsts)[cased], np.diff(written_bounds), np.diff(lowered_bounds)], axis=0)
    ends[cased] = firsts[cased] + sizes
    places, as_written, in_lower_case = (
        spread_runs(own, sizes)[1] for own in (firsts[cased], written_bounds[:-1], lowered_bounds[:-1])
    )
    has_capital = written[as_written] != lowered[in_lower_case]
    steps[places[has_capital]] = written[as_written[has_capital]]
    return steps, firsts, ends


@subroutine
def next_mention(
    table: FormTable, tokens: Tokens, alphabet: Alphabet, segment: int, token: int, form: Any
) -> tuple[int, int, int]:
    """Return the next token of a title or text where a form matches, that form and the match's end; or a form of -1.

    At `token` itself only the forms after `form` are tried.
    """
    for at in range(token, tokens.bounds[segment + 1]):
        code = tokens.codes[at]
        row = code * HASH_MULTIPLIER >> table.shift
        failed, following = -1, at + 1
        first, last = max(table.bounds[row], form + 1 if at == token else 0), table.bounds[row + np.uint64(1)]
        while first < last and following < len(tokens.codes) - 1 and not tokens.flags[following] & WORD:
            following += 1
            if following > at + MAX_SKIPPED_MARKS + 1:
                break
        next_word = tokens.codes[min(following, len(tokens.codes) - 1)]
        for tried in range(first, last):
            own = table.forms[np.uint64(tried)]
            may_match = (table.codes[np.uint64(tried)] == code) & (
                (own.second_word == 0) | (own.second_word == next_word)
            )
            if may_match and own.first_step != failed:
                slop: Any = np.int64(0)
                end = match_end(table.steps[own.first_step : own.end_step], slop, tokens, segment, at, alphabet)
                if end >= 0:
                    return at, tried, end
                failed = own.first_step
    return token, -1, token
