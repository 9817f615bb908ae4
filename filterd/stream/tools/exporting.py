"""Putting what a deployment has learned into a model."""

from filterd.engine import Engine
from filterd.errors import FilterdError
from filterd.model.schema import Model
from filterd.stream.cluster import Cluster
from filterd.stream.judgements import Taught, judgements_log
from filterd.stream.reader import RangeReader


def export(cluster: Cluster, model: Model) -> Model:
    """Return the model with the stored judgements of its profiles. It decides as the running replicas do."""
    if not cluster.partitions([topic := judgements_log(cluster).topic]):
        raise FilterdError(f"the topic {topic} does not exist; check --prefix and --brokers")
    taught = Taught(Engine(model))
    taught.read_to_end(cluster, RangeReader(cluster))
    return taught.engine.export()
