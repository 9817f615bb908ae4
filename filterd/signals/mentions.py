"""Finding the forms of keywords and of watched names, as a rule's phrases are found, and how prominent each is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.columns import numbered
from filterd.core.hash_table import ABSENT, HashTable, find, sparse_table_of
from filterd.core.kernel import Array, inlined, subroutine
from filterd.core.packing import spread_runs
from filterd.rules.patterns import patterns
from filterd.rules.program import LITERAL, NAME
from filterd.rules.terms import JOINTS, MAX_SKIPPED_MARKS, Alphabet, match_end
from filterd.text.broken_words import fold_parts, may_go_on, second_part
from filterd.text.tokens import WORD, Tokens
from filterd.text.words import code_of

# Set by judgement. Stored floors and biases depend on them, so they are part of the model format.
# A name is prominent from a prominence of 1: in the title, in the text's lead, or often enough for its length.
TITLE_PROMINENCE = 3.0
LEAD_TOKENS = 40
TOKENS_A_MENTION = 120
ENOUGH_MENTIONS = 4  # however long the text

_MOST_INITIALS = 3  # between a name's first two words
_INITIALS_END = 0x590  # the code of one letter is its code point, and the scripts with capitals come first

_FORM = np.dtype(
    [*[(name, "i4") for name in ("first_step", "end_step", "profile", "tag")], ("second_word", "u8"), ("usage", "i8")]
)
"""`second_word` is the code of a word that must be the next, or 0. Many forms may share a first."""


class FormTable(NamedTuple):
    """The forms, grouped by their first token's code, and there the longest first."""

    firsts: HashTable  # from such a code to its group
    bounds: Array  # by group
    codes: Array  # by form
    forms: Array  # _FORM
    steps: Array  # STEP
    joints: int  # of text/broken_words.py: the most that any form allows inside a word, or 0
    has_prefixes: bool  # some form starts with one, and is filed under its stem


def form_table(uses: Sequence[tuple[str, int, int]], usages: Sequence[int] | int = LITERAL) -> FormTable:
    """Each use is a form, its profile, and a tag that means something to the caller.

    `usages` are those of rules/program.py. A prefix that starts a form must be at least as long as a stem.
    """
    texts, of_use = numbered(form for form, _, _ in uses)
    all_steps, firsts, ends = _steps_of(texts)
    forms = np.zeros(len(uses), _FORM)
    forms["first_step"], forms["end_step"] = firsts[of_use], ends[of_use]
    forms["profile"], forms["tag"] = [profile for _, profile, _ in uses], [tag for _, _, tag in uses]
    forms["usage"] = usages
    forms = forms.compress(forms["first_step"] < forms["end_step"])
    words = np.append(np.flatnonzero(all_steps["word"]), len(all_steps))
    second = words[np.searchsorted(words, forms["first_step"], side="right")]
    has_second = np.flatnonzero(second < forms["end_step"])
    forms["second_word"][has_second] = (all_steps["code"] * (all_steps["prefix"] == 0))[second[has_second]]

    is_prefix = all_steps["prefix"][forms["first_step"]] > 0
    codes = np.where(is_prefix, all_steps["stem"][forms["first_step"]], all_steps["code"][forms["first_step"]])
    distinct, groups = np.unique(codes, return_inverse=True)
    # Profiles that share a form stand together.
    order = np.lexsort((forms["usage"], forms["first_step"], forms["first_step"] - forms["end_step"], groups))
    starts = np.r_[0, np.cumsum(np.bincount(groups))].astype(np.int32)
    joints = int(np.take(JOINTS, forms["usage"]).max(initial=0))
    return FormTable(
        sparse_table_of(distinct), starts, codes[order], forms.take(order), all_steps, joints, bool(is_prefix.any())
    )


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
        spread_runs(starts, sizes)[1] for starts in (firsts[cased], written_bounds[:-1], lowered_bounds[:-1])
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
    high = tokens.bounds[segment + 1]
    for at in range(token, high):
        code, tried = tokens.codes[np.uint64(at)], form if at == token else -1
        if table.joints and (tried < 0 or table.codes[tried] != code):
            has_stem = table.has_prefixes and _may_start_form(table, tokens.stems[at])
            if has_stem or may_go_on(tokens, at):
                found, end = _form_by_other_code(table, tokens, alphabet, segment, at, tried)
                if found >= 0:
                    return at, found, end
            tried = -1
        if _may_start_form(table, code):
            found, end = _form_at(table, tokens, alphabet, segment, at, at, code, tried)
            if found >= 0:
                return at, found, end
    return token, -1, token


@inlined
def _may_start_form(table: FormTable, code: np.uint64) -> bool:
    return find(table.firsts, code) != ABSENT


@subroutine
def _form_by_other_code(
    table: FormTable, tokens: Tokens, alphabet: Alphabet, segment: int, at: int, tried: int
) -> tuple[int, int]:
    """Try the forms that start with the whole of a word in two parts, and then those that start with its stem."""
    whole, rest = _whole_word(tokens, alphabet, at, tokens.bounds[segment + 1], table.joints)
    for code, last in ((whole, rest), (tokens.stems[at], at)):
        if code != tokens.codes[at] and _may_start_form(table, code) and (tried < 0 or table.codes[tried] == code):
            found, end = _form_at(table, tokens, alphabet, segment, at, last, code, tried)
            if found >= 0:
                return found, end
            tried = -1
    return -1, -1


@inlined
def _form_at(
    table: FormTable, tokens: Tokens, alphabet: Alphabet, segment: int, at: int, last: int, code: np.uint64, tried: int
) -> tuple[int, int]:
    """Return the first form after `tried` that matches, and its end. The word from `at` to `last` has the code."""
    group, high = find(table.firsts, code), tokens.bounds[segment + 1]
    following = _next_word(tokens, last, high)
    next_word = whole = after_initials = tokens.codes[following]
    if table.joints and may_go_on(tokens, following):
        whole = _whole_word(tokens, alphabet, following, high, table.joints)[0]
    for _ in range(_MOST_INITIALS):
        if after_initials >= _INITIALS_END or table.joints != JOINTS[NAME]:
            break
        following = _next_word(tokens, following, high)
        after_initials = tokens.codes[following]
    failed = -1
    for number in range(max(table.bounds[group], tried + 1), table.bounds[group + 1]):
        form = table.forms[np.uint64(number)]
        second = form.second_word
        may_follow = (second == 0) | (second == next_word) | (second == whole) | (second == after_initials)
        attempt = form.first_step * len(JOINTS) + form.usage
        if may_follow and attempt != failed:
            slop: Any = np.int64(0)
            end = match_end(
                table.steps[form.first_step : form.end_step], slop, form.usage, tokens, segment, at, alphabet
            )
            if end >= 0:
                return number, end
            failed = attempt
    return -1, -1


@inlined
def _next_word(tokens: Tokens, at: int, high: int) -> int:
    """Return the word after a token, or any token of the segment if there is none."""
    following = min(at + 1, high - 1)
    while following < min(high - 1, at + MAX_SKIPPED_MARKS + 1) and not tokens.flags[following] & WORD:
        following += 1
    return following


@subroutine
def _whole_word(tokens: Tokens, alphabet: Alphabet, at: int, high: int, joints: int) -> tuple[np.uint64, int]:
    """Return the code of a token with its second part, if it has one, and the last of the two."""
    rest = second_part(tokens, at, high, joints)
    if rest < 0:
        return tokens.codes[at], at
    return code_of(alphabet.word, fold_parts(tokens, at, rest, alphabet.kinds, alphabet.folds, alphabet.word)), rest
