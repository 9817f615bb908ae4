"""Function words, which say nothing of a topic. They keep a profile sane when there is no background to count in.

The list serves all languages at once, so it leaves out those that are content words in English (die, war, car, son).
"""

from functools import cache

import numpy as np

from filterd.core.kernel import Array
from filterd.text.tokens import tokenise_texts

STOP_WORDS = {
    "English": """
        a about above after again against all also although am among an and any are as at be because been before being
        below between both but by can cannot could did do does doing during each either few for from further had has
        have having he her here hers herself him himself his how however i if in into is it its itself just may me might
        more most much must my myself neither no nor not now of off on once only onto or other our ours ourselves out
        over own s same shall she should since so some such t than that the their theirs them themselves then there
        therefore these they this those though through thus to too under until up upon very was we were what when where
        whether which while who whom whose why will with within without would yet you your yours yourself
    """,
    "French": """
        au aux avec ce ces cette dans de des du elle en est et il ils je la le les leur mais ne nous pas pour qu que qui
        sa se ses sont sur un une vous
    """,
    "German": """
        aber auch auf aus bei das dass dem den der ein eine einem einen einer es für ich im ist nach nicht noch oder
        sich sie sind um und vom von wie wir wird zu zum zur
    """,
    "Spanish, Portuguese and Italian": """
        che com como con da del della di el em esta este gli las lo los más não nel os para pero por su sus uma una
        uno y
    """,
    "Dutch": "dat een het niet ook te voor zijn",
    "Russian": "а бы в во да для до же за и из или к как на не но о он она они от по с так то у что это я",
}


@cache
def stop_codes() -> Array:
    """Return the sorted word codes of the stop words."""
    return np.unique(tokenise_texts(list(STOP_WORDS.values())).codes)
