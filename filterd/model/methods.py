"""How the methods differ once they are trained."""

from typing import NamedTuple

from filterd.profiles.profile import Method


class MethodTraits(NamedTuple):
    calibrated: bool = False
    """The score is a probability (signals/probability.py), and next to 0 for a document with none of the profile's
    terms. Otherwise it is the margin itself, clipped to between 0 and 1."""

    learns: bool = False
    """Judgements change the profile, so the model keeps the documents that relearning needs."""

    tf_idf: bool = False
    """Terms are whole words weighted by the model's IDF table, instead of prefixes, words and pairs."""

    competes: bool = False
    """Of all the profiles of this method, only the one with the highest margin gets a document."""

    prototype_signal: str = "histogram"
    """The signal by which `why` names the nearest prototype, unless the prototypes have terms to be compared by."""


METHODS: dict[Method, MethodTraits] = {
    "fused": MethodTraits(calibrated=True, learns=True),
    "visa-word": MethodTraits(competes=True),
    "visa-sentence": MethodTraits(prototype_signal="slant"),
    "doucet": MethodTraits(tf_idf=True),
}
