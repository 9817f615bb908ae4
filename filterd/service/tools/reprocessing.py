"""Setting the match stage back, so that documents are matched again."""

import secrets

from filterd.core.errors import FilterdError
from filterd.service import wire
from filterd.service.stages.member import Bookmark
from filterd.service.topics import Topics


def rewind(topics: Topics, start: str | float, notify: bool = False) -> int:
    """Move the match group's offsets back to `start`, and never forward. Return how many records it will read again."""
    cluster, group = topics.cluster, topics.names.group("match")
    commits = cluster.commits(group)
    read = [partition for partition in cluster.partitions(topics.names.inputs) if partition in commits]
    if not read:
        raise FilterdError(f"the consumer group {group} has read nothing; check --prefix, --topics and --brokers")
    offsets = {part: min(offset, commits[part].offset) for part, offset in cluster.starts(read, start).items()}
    rewind_id = (wire.NOTIFYING_REWIND if notify else "") + secrets.token_hex(8)
    cluster.move_group(group, {part: Bookmark(at, rewind_id=rewind_id).as_commit() for part, at in offsets.items()})
    return sum(commits[partition].offset - offset for partition, offset in offsets.items())
