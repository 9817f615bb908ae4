"""What a person may see of the profiles' histories, and what each revision changed."""

from typing import Any

import msgspec

from filterd.console.people import Person
from filterd.service import wire
from filterd.service.state.stored import StoredState


def visible_history(state: StoredState, name: str, person: Person) -> list[wire.Revision]:
    """Return revisions, oldest first. A profile may have changed hands, and its name may have been used again.

    A person sees one only if they see both the owner that it had and the owner that its life had last.
    """
    if name in state.catalogue.deployed and not person.sees(state.catalogue.deployed[name].settings.owner):
        return []
    history = state.revisions.history.get(name, [])
    last_owners = {revision.life: revision.owner for revision in history if revision.metadata}
    return [
        revision
        for revision in history
        if person.sees(revision.owner) and (revision.metadata is None or person.sees(last_owners[revision.life]))
    ]


def deletions(state: StoredState, person: Person) -> list[wire.Revision]:
    """Return the deletions of the profiles that could be brought back, newest first."""
    deleted = [name for name, latest in state.revisions.latest.items() if latest.metadata is None]
    histories = (visible_history(state, name, person) for name in deleted if name not in state.catalogue.deployed)
    last = [history[-1] for history in histories if any(revision.metadata for revision in history)]
    return sorted(last, key=lambda revision: revision.at or 0, reverse=True)


def keys_in(revision: wire.Revision | None) -> dict[str, Any]:
    return msgspec.json.decode(revision.metadata.keys or b"{}") if revision and revision.metadata else {}
