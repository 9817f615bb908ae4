"""A profile's concepts as people see them: what it asks for, and which of that a document has or lacks."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.engine.explain.highlights import Mark, as_spans
from filterd.model.schema import Concept, Concepts, TrainedProfile
from filterd.signals.concept_mentions import mentions_of
from filterd.signals.concepts import FULL_STRENGTH, LEAST_COUNT, NAMELESS_MARGIN, ConceptIndex, presences
from filterd.text.places import MOST_HIGHLIGHTS, as_written, of_document
from filterd.text.tokens import Tokens

MOST_WORDINGS = 6  # that are shown of a concept

_MOST_IN_A_LINE = 8
_MOST_IN_A_REASON = 3


class ShownConcept(Struct):
    """`kind` is word, name or unwanted for a description's concept, and shared for one of the examples."""

    text: str
    kind: str
    wordings: list[str]  # the strongest first


class ConceptShare(ShownConcept):
    """A concept in one document. Its `wordings` are those that were found, as the document writes them."""

    present: bool
    share: float  # of the margin


def concepts_of(profile: TrainedProfile) -> list[ShownConcept]:
    """Return a profile's concepts, each with its main wordings."""
    listed = profile.scoring.concepts.listed if profile.scoring and profile.scoring.concepts else ()
    return [ShownConcept(concept.text, concept.kind, _main_wordings(concept)) for concept in listed]


def _main_wordings(concept: Concept) -> list[str]:
    strengths = dict(zip(concept.wordings.split("\n"), concept.strengths, strict=True))
    strong = [wording for wording, strength in strengths.items() if strength >= LEAST_COUNT * FULL_STRENGTH]
    strong.sort(key=lambda wording: (-strengths[wording], len(wording)))
    return _distinct(strong)[:MOST_WORDINGS]


def reading_of(concepts: Sequence[ShownConcept]) -> str:
    """Say in a line how a description was read. It is empty if that has no concepts.

    >>> kinds = {"Norway": "name", "oil or gas": "word", "fish": "unwanted", "barrels": "shared"}
    >>> reading_of([ShownConcept(text, kind, []) for text, kind in kinds.items()])
    'needs Norway (a name) + (oil or gas); not fish'
    """
    needed = [
        (f"({one.text})" if " or " in one.text else one.text) + " (a name)" * (one.kind == "name")
        for one in concepts
        if one.kind in ("word", "name")
    ]
    unwanted = [one.text for one in concepts if one.kind == "unwanted"]
    parts = ("needs ", " + ", needed), ("not ", ", ", unwanted)
    return "; ".join(label + joint.join(_first(texts, _MOST_IN_A_LINE)) for label, joint, texts in parts if texts)


def lacking(concepts: Iterable[ConceptShare]) -> list[str]:
    """Return the wanted concepts that a document lacks. The description and the examples may have the same one."""
    return _distinct(one.text for one in concepts if not one.present and one.kind != "unwanted")


class ConceptExplainer:
    def __init__(self, concepts: Concepts) -> None:
        self._concepts, self._index = concepts, ConceptIndex([concepts])

    def explain(self, tokens: Tokens, totals: Array) -> tuple[list[list[ConceptShare]], list[list[Mark]]]:
        """Return each document's concepts, and marks of the wanted ones. `totals` is what they add together."""
        listed, counts = self._concepts.listed, self._index.counts(tokens)
        shares = self._shares(tokens, counts) * (totals != 0)[:, None]  # with no evidence at all, nothing is added up
        explained: list[list[ConceptShare]] = [[] for _ in counts]
        marks: list[list[Mark]] = [[] for _ in counts]
        for concept, own_counts, own_shares in zip(listed, counts.T, shares.T.round(6).tolist(), strict=True):
            found = mentions_of(concept, tokens, own_counts.nonzero()[0], MOST_HIGHLIGHTS // len(listed))
            written, numbers = as_written(tokens, found.stretches)
            bounds = found.documents.searchsorted(np.arange(len(counts) + 1)).tolist()
            for at, is_present in enumerate((own_counts >= LEAST_COUNT).tolist()):
                mentions = slice(bounds[at], bounds[at + 1])
                wordings = _distinct(written[number] for number in numbers[mentions].tolist())[:MOST_WORDINGS]
                explained[at].append(ConceptShare(concept.text, concept.kind, wordings, is_present, own_shares[at] + 0))
                if is_present and concept.kind != "unwanted":
                    spans = as_spans(of_document(tokens, at), found.stretches[mentions] - tokens.bounds[2 * at])
                    marks[at] += [("concepts", *span) for span in spans]
        return explained, marks

    def reason(self, found: Sequence[ConceptShare]) -> str | None:
        """Say what a document that falls short lacks of the description, or has that it rules out."""
        names = [one for one in found if one.kind == "name"]
        if self._concepts.requires_name and not any(one.wordings for one in names):
            return f"the document lacks {_in_words(lacking(names))}"
        # Judgements can take all weight from a concept, which then explains nothing.
        weighted = [one for one, concept in zip(found, self._concepts.listed, strict=True) if concept.weight]
        if unwanted := [one.text for one in weighted if one.kind == "unwanted" and one.present]:
            return f"the document has {_in_words(unwanted)}, which the description rules out"
        lacked = lacking(one for one in weighted if one.kind != "shared")
        return f"the document lacks {_in_words(lacked)}" if lacked else None

    def _shares(self, tokens: Tokens, counts: Array) -> Array:
        """What a document loses for having none of the required names is divided among them."""
        listed = self._concepts.listed
        shares: Array = presences(self._concepts, counts, np.diff(tokens.bounds[::2])) * [one.weight for one in listed]
        required = np.array([self._concepts.requires_name and one.kind == "name" for one in listed], np.bool_)
        is_nameless = ~counts[:, required].any(axis=1)
        shares[np.ix_(is_nameless, required)] -= NAMELESS_MARGIN / max(required.sum(), 1)
        return shares


def _distinct(texts: Iterable[str]) -> list[str]:
    """Keep the first of those that differ only in case."""
    firsts: dict[str, str] = {}
    for text in texts:
        firsts.setdefault(text.lower(), text)
    return list(firsts.values())


def _first(texts: list[str], most: int) -> list[str]:
    return texts if len(texts) <= most + 1 else [*texts[:most], f"{len(texts) - most} more"]


def _in_words(texts: list[str]) -> str:
    *others, last = _first(texts, _MOST_IN_A_REASON)
    return f"{', '.join(others)} and {last}" if others else last
