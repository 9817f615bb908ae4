"""The learn stage: feedback in, judgements out, each stored with its document for every replica to apply."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping

from filterd.errors import BadRecord
from filterd.inputs.decoding import Decoder
from filterd.inputs.limits import quote
from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.kafka.publisher import Outgoing
from filterd.model.judgements import essentials
from filterd.records import Document
from filterd.service import wire
from filterd.service.document_index import Finder, dated
from filterd.service.live_model import LiveModel
from filterd.service.metrics import Metrics
from filterd.service.names import Names
from filterd.service.settings import Settings
from filterd.service.stages.learn.feedback_record import Feedback, read_feedback
from filterd.service.stages.member import Member, Offsets
from filterd.service.stages.output import Outlet, Rejection
from filterd.service.stored_judgements import judgement_key, judgements_log

_RECORDS_AT_ONCE = 500
_VERDICTS = {True: "relevant", False: "not_relevant", None: "withdrawn"}

_Verdicts = MutableMapping[tuple[str, str], tuple[wire.Stamp, bool | None]]


class LearnStage:
    def __init__(
        self, cluster: Cluster, settings: Settings, metrics: Metrics, live: LiveModel, pulse: Callable[[], None]
    ) -> None:
        self._cluster, self._metrics, self._live = cluster, metrics, live
        self._names = Names(settings)
        self._decoder = Decoder(settings.aliases)
        self._outlet = Outlet(cluster, metrics)
        self._finder = Finder(cluster, self._outlet.publisher, pulse)
        self._member = Member(cluster, settings, metrics, "learn", [self._names.feedback], self._take_up)

    @property
    def ready(self) -> bool:
        return self._member.ready

    def step(self) -> None:
        if polled := self._member.poll(_RECORDS_AT_ONCE):
            with self._metrics.timing("resolve"):
                self._process(sorted((record for records in polled.values() for record in records), key=_stamp))
            self._member.commit({partition: records[-1].offset + 1 for partition, records in polled.items()})
            self._member.note_progress()
        self._member.survey()

    def finish(self) -> None:
        """Each batch has been committed."""

    def _process(self, records: list[Record]) -> None:
        log = judgements_log(self._cluster)
        self._live.await_judgements(self._cluster.ends([log])[log])
        verdicts: _Verdicts = ChainMap({}, self._live.taught.verdicts)
        accepted, rejections = self._read(records)
        found = self._finder.find(
            {item.doc_id for _, item in accepted if item.relevant is not None and not item.document}
        )
        changes = []
        for record, feedback in accepted:
            try:
                if change := self._judge(record, feedback, found, verdicts):
                    changes.append(change)
            except BadRecord as error:
                rejections.append(Rejection.of(record, error))
        self._store(changes)
        self._outlet.reject("feedback", rejections)

    def _read(self, records: list[Record]) -> tuple[list[tuple[Record, Feedback]], list[Rejection]]:
        accepted, rejections = [], []
        for record in records:
            try:
                feedback = read_feedback(record.value, self._decoder, record.source)
                if feedback.relevant is not None:
                    with self._live.engine() as engine:
                        engine.check_judgement(feedback.profile)
                accepted.append((record, feedback))
            except Exception as error:
                rejections.append(Rejection.of(record, error))
        return accepted, rejections

    def _judge(
        self, record: Record, feedback: Feedback, found: Mapping[str, Document], verdicts: _Verdicts
    ) -> tuple[wire.StoredJudgement, wire.Stamp | None] | None:
        """Return the judgement to store and the stamp of the one that it replaces, or None if nothing changes."""
        key, stamp = (feedback.profile, feedback.doc_id), _stamp(record)
        earlier = verdicts.get(key)
        if earlier is not None and (earlier[0] >= stamp or earlier[1] == feedback.relevant):
            return None
        document = None
        if feedback.relevant is not None:
            document = feedback.document or found.get(feedback.doc_id)
            if document is None:
                raise BadRecord(
                    f"Kafka holds no document with the id {quote(feedback.doc_id)} in {', '.join(self._names.inputs)}; "
                    "check the id, or send the document along (`filterd feedback --document FILE`)"
                )
            document = essentials(dated(document, record))
        elif earlier is None and not self._live.taught.has_in_model(*key):
            raise BadRecord(f"{quote(feedback.profile)} has no judgement of {quote(feedback.doc_id)} to withdraw")
        verdicts[key] = (stamp, feedback.relevant)
        return wire.StoredJudgement(*key, feedback.relevant, stamp, document), earlier[0] if earlier else None

    def _store(self, changes: list[tuple[wire.StoredJudgement, wire.Stamp | None]]) -> None:
        """Store judgements, and only then delete those that they replace."""
        topic, publish = self._names.judgements, self._outlet.publisher.publish
        publish([Outgoing(topic, 0, judgement_key(new, new.stamp), wire.pack(new)) for new, _ in changes])
        publish([Outgoing(topic, 0, judgement_key(new, old), None) for new, old in changes if old])
        for new, _ in changes:
            self._metrics.feedback.labels(_VERDICTS[new.relevant]).inc()

    def _take_up(self, partitions: list[Partition]) -> Offsets:
        committed = self._cluster.committed(self._names.group("learn"))
        beginnings = self._cluster.beginnings(partitions)
        return {partition: committed.get(partition, beginnings[partition]) for partition in partitions}


def _stamp(record: Record) -> wire.Stamp:
    return record.timestamp, record.partition, record.offset
