"""A profile's weights after its judgements, with digests by which any process can tell whether they fit there."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from filterd.core.code_digest import code_digest
from filterd.core.records import Document
from filterd.learning.sources import digest_of
from filterd.model.schema import Model, Scoring, TrainedProfile


class LearningInputs(NamedTuple):
    """Digests of all that learning reads. Equal inputs give equal weights."""

    basis: str  # the learner's code, the background, and the trained profile with its examples
    judgements: str


class Weights(NamedTuple):
    inputs: LearningInputs
    scoring: Scoring


def learner_digest(model: Model) -> str:
    """Of the code that learns, and of what all the model's profiles share."""
    shared = replace(model, profiles=[], documents=[], judgements={}, version="", live_background=UNSET)
    return digest_of((code_digest("filterd.engine.catalogue"), shared))


def basis_digest(learner: str, profile: TrainedProfile, documents: Sequence[Document]) -> str:
    """It leaves out what differs between a running profile, a paused one, and one in a model of its own."""
    settings = replace(profile.settings, enabled=True)
    bare = replace(profile, settings=settings, life=UNSET, examples=[], counterexamples=[])
    return digest_of((learner, bare, profile.examples_in(documents)))
