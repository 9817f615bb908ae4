"""Words that are common in almost any text. They stand in for the counts that a missing or small background lacks."""

from functools import cache

import numpy as np

from filterd.core.kernel import Array
from filterd.learning import parameters
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors, vectorise
from filterd.text.languages import function_word_marks
from filterd.text.tokens import UNSPACED, Tokens, tokenise_texts

_FIRST_EAST_ASIAN_BYTE = 0xE3  # of a character in UTF-8; Thai, Lao, Myanmar and Khmer come before

_ENGLISH = """
    able according across add added ago already always another area around ask asked available back based become began
    best better big billion call called came case cases change changes come common compared company continue current
    data day days different down early earlier eight end ended even ever every expected far fell first five following
    found four friday full further general get give given go going good got great group groups half high higher
    important include including increase increased keep know known large last late later least less level levels like
    likely little long look low lower made main major make making many mean million monday month months near need never
    new next nine number official officials often old one part past people per percent period place plan point possible
    present previous problem put really recent related report reported result results right rise rose said saturday say
    says second see seen set seven several show showed shown significant similar six small start state still study
    sunday system take taken ten think third three thursday time times today told total tuesday two us use used using
    want way wednesday week weeks well went work world year years yesterday
    january february march april june july august september october november december
"""
_CHINESE = """
    的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后作里用道行所然家种事成方多经么去法
    如都同现当没动面起看定天分还进好小部其些主样理心她本前开但因只从想实日者意无力它与长把机十民第公此已工使情明性知全三又关点正业外将
    两高间由问很最重并物手应向头文体相见被利什二等或新己制身果加月合回特代内信表化给位次度任常先通原提立及比员解名真入几条系更别总数报
"""
_JAPANESE_AND_KOREAN = """
    あいうえおかがきくけこさしすせそただちってでとどなにのはばまもやよらりるれろわをんーンス
    가고기는다대도들로를리사서수시어에었으은을의이인일자정지하한해했
"""


@cache
def common_terms() -> Array:
    numbers = " ".join(map(str, [*range(32), "00", "000", 40, 50, 100]))
    terms = vectorise(tokenise_texts([_ENGLISH, _CHINESE, _JAPANESE_AND_KOREAN, numbers])).terms
    return np.unique(terms[terms & KIND_MASK != PAIR_TERM])


def is_common(word: str) -> bool:
    return word in _ENGLISH.split()


def telling_shares(tokens: Tokens, vectors: Vectors) -> Array:
    """Return how much each of the vectors' terms should count, in a language that the background does not know.

    Function words count for nothing, nor do the single letters of an alphabet that is written without spaces. In every
    language the commonest words are short, so those count for little.
    """
    unspaced = tokens.flags & UNSPACED > 0
    leads = tokens.buffer[tokens.starts]
    characters = np.r_[0, np.cumsum(tokens.buffer & 0xC0 != 0x80)]
    is_short = ~unspaced & (characters[tokens.ends] - characters[tokens.starts] <= parameters.SHORT_WORD)
    shares = np.where(function_word_marks(tokens), 0, np.where(is_short, parameters.SHORT_WORD_SHARE, 1.0))

    is_pair = vectors.terms & KIND_MASK == PAIR_TERM
    first, last = shares[vectors.tokens], shares[vectors.tokens + is_pair]
    # Two characters make a word of their own, whatever one of them is alone.
    of_pairs = np.where(unspaced[vectors.tokens], np.maximum(first, last), first * last)
    is_letter = unspaced & (leads < _FIRST_EAST_ASIAN_BYTE)
    return np.where(is_pair, of_pairs, first * ~is_letter[vectors.tokens])
