"""Putting what a deployment has learned into a model."""

from filterd.core.errors import FilterdError
from filterd.engine.catalogue import ProfileCatalogue
from filterd.kafka.reader import PartitionReader
from filterd.model.schema import Model
from filterd.service.state.stored import StoredState, require_log
from filterd.service.topics import Topics


def export(topics: Topics, model: Model) -> tuple[Model, set[tuple[str, str]]]:
    """Return the model with the live profiles and all the stored judgements. It decides as the running replicas do.

    Also return the profile and document id of every stored verdict and withdrawal.
    """
    require_log(topics)
    stored = StoredState(ProfileCatalogue(model))
    stored.read_to_end(topics, PartitionReader(topics.cluster))
    if stored.clashes:
        raise FilterdError(min(stored.clashes.values()))
    return stored.catalogue.export(), {(profile, doc_id) for profile, _, doc_id in stored.verdicts}
