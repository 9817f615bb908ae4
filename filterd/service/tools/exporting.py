"""Putting what a deployment has learned into a model."""

from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.kafka.cluster import Cluster
from filterd.kafka.reader import RangeReader
from filterd.model.schema import Model
from filterd.service.stored_judgements import Taught, judgements_log


class _Collector(Engine):
    """Takes the judgements of any profile, even one that the model lacks, and spends no time on learning them."""

    def check_judgement(self, profile: str) -> None:
        pass

    def catch_up(self) -> None:
        pass


def export(cluster: Cluster, model: Model) -> tuple[Model, set[tuple[str, str]]]:
    """Return the model with all the stored judgements. It decides as the running replicas do.

    Also return the profile and document id of every stored verdict and withdrawal.
    """
    if not cluster.partitions([topic := judgements_log(cluster).topic]):
        raise FilterdError(f"the topic {topic} does not exist; check --prefix and --brokers")
    taught = Taught(_Collector(model))
    taught.read_to_end(cluster, RangeReader(cluster))
    return taught.engine.export(), set(taught.verdicts)
