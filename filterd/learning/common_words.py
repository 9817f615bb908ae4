"""Words that are common in almost any text. They stand in for the counts that a missing or small background lacks."""

from functools import cache

import numpy as np

from filterd.core.kernel import Array
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, vectorise
from filterd.text.tokens import tokenise_texts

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
