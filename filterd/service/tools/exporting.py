"""Putting what a deployment has learned into a model."""

from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.kafka.cluster import Cluster
from filterd.kafka.reader import RangeReader
from filterd.model.schema import Model
from filterd.service.stored_judgements import Taught, judgements_log


def export(cluster: Cluster, model: Model) -> Model:
    """Return the model with the stored judgements of its profiles. It decides as the running replicas do."""
    if not cluster.partitions([topic := judgements_log(cluster).topic]):
        raise FilterdError(f"the topic {topic} does not exist; check --prefix and --brokers")
    taught = Taught(Engine(model))
    taught.read_to_end(cluster, RangeReader(cluster))
    return taught.engine.export()
