"""Records whose keys show who wrote them: a news agency in IPTC's ninjs, MongoDB, or Debezium with flattened rows."""

from collections.abc import Container, Set

from filterd.documents.records.envelopes import Deletion
from filterd.documents.records.parsing import Record
from filterd.documents.records.paths import fold
from filterd.documents.records.values import is_filled, is_text, read_text

_NINJS_KEYS = frozenset(["versioncreated", "firstcreated", "headlines", "bodies"])


def is_dialect(names: Set[str]) -> bool:
    """`names` are a record's folded keys."""
    return _is_ninjs(names) or "__deleted" in names or "__op" in names or ("_id" in names and "id" not in names)


def _is_ninjs(names: Set[str]) -> bool:
    return not names.isdisjoint(_NINJS_KEYS) or ("uri" in names and not names.isdisjoint(("body_text", "body_html")))


def translate(record: Record, mapped: Container[str]) -> None:
    """Put the record's fields under keys that the decoder knows, or raise Deletion.

    Ids and dates stay metadata too. The keys that the user has `mapped` are left alone.
    """
    keys = {fold(key): key for key in record if fold(key) not in mapped}

    def fill(field: str, *sources: str) -> None:
        values = [record[keys[name]] for name in sources if name in keys and is_filled(record[keys[name]])]
        if values and field not in keys and field not in record:
            record[field] = values[0]

    if str(record.get("__deleted")).lower() == "true" or record.get("__op") == "d":
        raise Deletion("the record is a deleted row, and holds no document")
    fill("id", "_id")
    if _is_ninjs(keys.keys()):
        fill("id", "uri")
        fill("timestamp", "versioncreated", "firstcreated", "contentcreated")
        # Beside its headline, an item's `title` is a short name for it.
        titles = [keys[name] for name in ("headline", "headlines") if name in keys and is_text(record[keys[name]])]
        if titles:
            titles += [keys["title"]] if "title" in keys else []
            record["title"] = list(dict.fromkeys(read_text(record.pop(key), "title") for key in titles))
        if "bodies" in keys and isinstance(record[keys["bodies"]], list) and is_text(record[keys["bodies"]]):
            # They are mostly one story in two forms, of which the decoder then reads one.
            bodies = record.pop(keys["bodies"])
            record["body_text"] = [body for body in bodies if not _is_markup(body)]
            record["body_html"] = [body for body in bodies if _is_markup(body)]


def _is_markup(body: object) -> bool:
    media = str(body.get("contenttype", body.get("contentType"))).lower() if isinstance(body, dict) else ""
    return any(name in media for name in ("html", "xml", "nitf"))
