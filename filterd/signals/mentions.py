"""Finding the forms of keywords and of watched names, as a rule's phrases are found, and how prominent each is."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, inlined, subroutine
from filterd.core.packing import bounds_of
from filterd.rules.patterns import Step, patterns
from filterd.rules.program import STEP
from filterd.rules.terms import Alphabet, match_end
from filterd.rules.tree import Term
from filterd.text.tokens import Tokens

# Set by judgement. Stored floors and biases depend on them, so they are part of the model format.
# A name is prominent from a prominence of 1: in the title, in the text's lead, or often enough for its length.
TITLE_PROMINENCE = 3.0
LEAD_TOKENS = 40
TOKENS_A_MENTION = 120
ENOUGH_MENTIONS = 4  # however long the text

_FORM = np.dtype([("first_step", "i4"), ("end_step", "i4"), ("profile", "i4"), ("tag", "i4")])


class FormTable(NamedTuple):
    """The forms, grouped by the hash of their first token's code, and there the longest first."""

    bounds: Array  # by hash
    shift: np.uint64
    codes: Array  # by form
    forms: Array  # _FORM
    steps: Array  # STEP


def form_table(uses: Sequence[tuple[str, int, int]]) -> FormTable:
    """Each use is a form, its profile, and a tag that means something to the caller."""
    numbers = {form: number for number, form in enumerate(dict.fromkeys(form for form, _, _ in uses))}
    steps = list(_steps_of(list(numbers)))
    bounds = bounds_of(map(len, steps)).tolist()
    forms = np.array([(*bounds[numbers[form] : numbers[form] + 2], *rest) for form, *rest in uses], _FORM)
    forms = forms[forms["first_step"] < forms["end_step"]]
    all_steps = np.array([step for own in steps for step in own], STEP)

    codes = all_steps["code"][forms["first_step"]]
    bits = max(10, (8 * len(numbers)).bit_length())
    hashes = (codes * HASH_MULTIPLIER >> np.uint64(64 - bits)).astype(np.int64)
    # Profiles that share a form stand together.
    order = np.lexsort((forms["first_step"], forms["first_step"] - forms["end_step"], hashes))
    starts = np.r_[0, np.cumsum(np.bincount(hashes, minlength=1 << bits))].astype(np.int32)
    return FormTable(starts, np.uint64(64 - bits), codes[order], forms[order], all_steps)


@inlined
def prominence_at(tokens: Tokens, document: int, token: int) -> float:
    """Return what one mention adds."""
    text, end = tokens.bounds[2 * document + 1], tokens.bounds[2 * document + 2]
    if token < text + LEAD_TOKENS:
        return TITLE_PROMINENCE if token < text else 1.0
    return float(1 / min(max((end - text) / TOKENS_A_MENTION, 1), ENOUGH_MENTIONS))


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
