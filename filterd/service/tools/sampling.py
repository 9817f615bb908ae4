"""Sampling the input topics, as a background for training."""

from collections.abc import Callable, Iterator

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.records import Document
from filterd.documents.decoding import Decoder
from filterd.documents.records.envelopes import Deletion
from filterd.kafka.reader import PartitionReader
from filterd.service.input.decoding import document_in
from filterd.service.topics import Topics

_RUNS = 200  # each is one fetch, so a huge topic takes no longer than a small one


def sample(topics: Topics, size: int, decoder: Decoder, on_reject: Callable[[str], None]) -> Iterator[Document]:
    """Yield at most `size` documents, in short runs spread evenly over all that Kafka holds. It commits nothing."""
    cluster, inputs = topics.cluster, topics.names.inputs
    partitions = cluster.partitions(inputs)
    if missing := set(inputs) - {partition.topic for partition in partitions}:
        raise FilterdError(f"the topic {min(missing)} does not exist; name the input with --topics")
    beginnings, ends, reader = cluster.beginnings(partitions), cluster.ends(partitions), PartitionReader(cluster)
    runs = _runs(sum(ends.values()) - sum(beginnings.values()), size)
    before = 0  # the partitions are laid end to end
    for partition in partitions:
        shift = beginnings[partition] - before
        before += ends[partition] - beginnings[partition]
        for first, end in runs:
            stretch = max(first + shift, beginnings[partition]), min(end + shift, ends[partition])
            for record in reader.read(partition, *stretch):
                try:
                    if record.value is not None:
                        yield document_in(record, decoder)
                except Deletion:
                    continue
                except BadRecord as error:
                    on_reject(f"{record.topic}:{record.partition}:{record.offset}: {error}")


def _runs(total: int, size: int) -> list[tuple[int, int]]:
    if total <= size:
        return [(0, total)]
    count, skipped = min(size, _RUNS), total - size
    gaps = [skipped * run // count for run in range(count)]
    return [(size * run // count + gap, size * (run + 1) // count + gap) for run, gap in enumerate(gaps)]
