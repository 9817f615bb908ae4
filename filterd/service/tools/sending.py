"""Writing documents and feedback to their topics."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from kafka import TopicPartition
from xxhash import xxh32_intdigest

from filterd.errors import FilterdError
from filterd.inputs.decoding import to_mapping
from filterd.inputs.limits import quote
from filterd.kafka.cluster import Cluster
from filterd.kafka.publisher import Outgoing, Publisher
from filterd.kafka.reader import RangeReader
from filterd.progress import Progress
from filterd.records import Document
from filterd.service import wire
from filterd.service.names import Names
from filterd.service.topics import require_topics


def send_documents(
    cluster: Cluster, batches: Iterable[Sequence[Document]], on_reject: Callable[[str], None], progress: Progress
) -> int:
    """Write documents to the first input topic, keyed by id. Return how many Kafka has acknowledged."""
    topic, encode = Names(cluster.settings).inputs[0], wire.encoder(cluster.settings.encoding)
    require_topics(cluster, [topic], "WRITE")
    publisher, sent = Publisher(cluster), 0
    for documents in batches:
        keys = [document.id.encode() for document in documents]
        values = [encode(to_mapping(document)) for document in documents]
        refusals = publisher.offer(
            [Outgoing(topic, xxh32_intdigest(key), key, value) for key, value in zip(keys, values, strict=True)]
        )
        for refusal in refusals:
            on_reject(f"{':'.join(map(str, documents[refusal.index].source.values()))}: {refusal.reason}")
        sent += len(documents) - len(refusals)
        progress("sending documents", sent, None)
    return sent


def carried_documents(documents: Iterable[Document], doc_ids: Sequence[str]) -> dict[str, Document]:
    """Pick the documents that feedback names: all of them, if it names none."""
    wanted = set(doc_ids)
    picked = {document.id: document for document in documents if not wanted or document.id in wanted}
    for doc_id in doc_ids:
        if doc_id not in picked:
            raise FilterdError(f"--document holds no document with the id {quote(doc_id)}")
    return picked


def send_feedback(
    cluster: Cluster, profile: str, documents: Mapping[str, Document | None], relevant: bool | None, wait: float
) -> list[str] | None:
    """Return the daemon's reasons for what it rejected, or None if no daemon has answered within `wait` seconds."""
    names, encode = Names(cluster.settings), wire.encoder(cluster.settings.encoding)
    count = require_topics(cluster, [names.feedback], "WRITE")[names.feedback]
    partition = TopicPartition(names.feedback, xxh32_intdigest(profile.encode()) % count)
    rejected_before = cluster.ends(cluster.partitions([names.rejected])) if wait else {}
    records = []
    for doc_id, document in documents.items():
        carried = {"document": to_mapping(document)} if document else {}
        value = encode({"profile": profile, "doc_id": doc_id, "relevant": relevant, **carried})
        records.append(Outgoing(names.feedback, partition.partition, None, value))
    Publisher(cluster).publish(records)
    offsets = {record.offset for record in records}

    deadline = time.monotonic() + wait
    while not wait or cluster.committed(names.group("learn")).get(partition, -1) <= max(offsets):
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.1)
    reader = RangeReader(cluster)
    return [
        str(rejection.get("reason"))
        for log, end in cluster.ends(cluster.partitions([names.rejected])).items()
        for record in reader.read(log, rejected_before.get(log, 0), end)
        if record.key == b"feedback"
        and (rejection := wire.decode_public(record.value))["partition"] == partition.partition
        and rejection["offset"] in offsets
    ]
