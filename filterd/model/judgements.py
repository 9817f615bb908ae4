"""One profile's judgements, as a set: the same judgements give the same profile, however they arrived."""

from xxhash import xxh3_64_hexdigest

from filterd.core.records import Document, Judgement

LEARNED_JUDGEMENTS = 1000
LEARNED_CHARACTERS = 50_000

_KEPT_JUDGEMENTS = 2 * LEARNED_JUDGEMENTS  # so that withdrawing one brings back the one that it had pushed out


def essentials(document: Document) -> Document:
    """Keep what learning reads of a document. Its metadata, source and markup have no place in a model."""
    return Document(
        document.id, document.title[:LEARNED_CHARACTERS], document.text[:LEARNED_CHARACTERS], document.timestamp
    )


def text_digest(document: Document) -> str:
    """Name a document whose own id is missing or is another's too."""
    return xxh3_64_hexdigest(f"{document.title}\n{document.text}".encode())


class Judgements:
    """Without `keep_old`, those too old to be learned from are let go, which bounds memory."""

    def __init__(self, keep_old: bool = True) -> None:
        self._keep_old = keep_old
        self._by_id: dict[str, Judgement] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, judgement: Judgement) -> bool:
        """Return whether this changes anything."""
        new = Judgement(essentials(judgement.document), judgement.relevant)
        if self._by_id.get(new.document.id) == new:
            return False
        self._by_id[new.document.id] = new
        if not self._keep_old and len(self._by_id) > _KEPT_JUDGEMENTS + LEARNED_JUDGEMENTS:
            self._by_id = {kept.document.id: kept for kept in self.in_order()[-_KEPT_JUDGEMENTS:]}
        return True

    def remove(self, doc_id: str) -> bool:
        return self._by_id.pop(doc_id, None) is not None

    def in_order(self) -> list[Judgement]:
        """Return the undated judgements as they came, and then the dated ones by their document's time and id."""
        undated = [judgement for judgement in self._by_id.values() if judgement.document.timestamp is None]
        dated = [judgement for judgement in self._by_id.values() if judgement.document.timestamp is not None]
        return undated + sorted(dated, key=lambda judgement: (judgement.document.timestamp, judgement.document.id))

    def newest(self) -> list[Judgement]:
        """Return the judgements that a profile learns from."""
        return self.in_order()[-LEARNED_JUDGEMENTS:]
