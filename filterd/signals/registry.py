"""The signals that training, scoring and explaining know, besides `terms`."""

from filterd.model.schema import Scoring
from filterd.signals.phrases.signal import PhraseSignal
from filterd.signals.protocol import Examples, Signal
from filterd.signals.visa.prototypes import HistogramSignal, SlantSignal

# Margins are summed in this order, and rounding depends on it. So a new signal goes last.
SIGNALS: list[type[Signal]] = [
    PhraseSignal,
    HistogramSignal,
    SlantSignal,
]


def learn_signals(scoring: Scoring, examples: Examples) -> Scoring:
    """Return the scoring with every signal's data."""
    for signal in SIGNALS:
        scoring = signal.learn(scoring, examples)
    return scoring


def signal_weights(scoring: Scoring) -> dict[str, float]:
    return {signal.name: scoring.weight_of(signal.name) for signal in SIGNALS}
