"""Putting what a deployment has learned into a model."""

from filterd.core.errors import FilterdError
from filterd.engine.engine import Engine
from filterd.kafka.reader import PartitionReader
from filterd.model.schema import Model
from filterd.service.stored_judgements import AppliedJudgements
from filterd.service.topics import Topics


class _Collector(Engine):
    """Takes the judgements of any profile, even one that the model lacks, and spends no time on learning them."""

    def check_judgement(self, profile: str) -> None:
        pass

    def catch_up(self) -> None:
        pass


def export(topics: Topics, model: Model) -> tuple[Model, set[tuple[str, str]]]:
    """Return the model with all the stored judgements. It decides as the running replicas do.

    Also return the profile and document id of every stored verdict and withdrawal.
    """
    if not topics.cluster.partitions([topic := topics.names.judgements]):
        raise FilterdError(f"the topic {topic} does not exist; check --prefix and --brokers")
    stored = AppliedJudgements(_Collector(model))
    stored.read_to_end(topics, PartitionReader(topics.cluster))
    return stored.engine.export(), set(stored.verdicts)
