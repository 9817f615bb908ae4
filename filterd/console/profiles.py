"""Creating, editing and deleting live profiles. Each is trained here, once, and the replicas only load its weights."""

import logging
import secrets
import threading
import time
from collections import Counter
from http import HTTPStatus
from typing import Any

import msgspec
from msgspec.structs import replace

from filterd.console.backgrounds import Backgrounds
from filterd.console.caches.mirror import StateMirror
from filterd.console.definitions import checked_name, profile_in
from filterd.console.link import KafkaLink
from filterd.console.problems import Fault, Problem, invalid, not_found
from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.core.records import Document
from filterd.kafka.failures import Refused
from filterd.kafka.structs import Outgoing
from filterd.learning.training import plain_alert
from filterd.model.schema import TrainedProfile
from filterd.profiles.profile import Profile
from filterd.profiles.validation import keys_of
from filterd.service import wire
from filterd.service.input.decoding import decoder_for
from filterd.service.logs import cause, log
from filterd.service.names import Names
from filterd.service.state.stored import feedback_end, judgement_key, profile_key
from filterd.service.wire import LiveProfileMetadata

_TRIES_TO_RETRAIN = 3


class LiveProfiles:
    def __init__(self, mirror: StateMirror, link: KafkaLink, backgrounds: Backgrounds) -> None:
        self._mirror, self._link, self._backgrounds, self._settings = mirror, link, backgrounds, mirror.settings
        self._names = Names(mirror.settings)
        self._writing = threading.Lock()  # from the check of a revision until the change has been read back
        self._failures: Counter[str] = Counter()  # of retraining, by profile
        self._failed_with = ""  # the id of the background

    def keys(self, name: str) -> tuple[dict[str, Any], str | None]:
        """Return a profile's keys, and its revision if it is live."""
        with self._mirror.state() as state:
            profile, metadata = self._mirror.profile(name), state.live_profiles.get(name)
        return (
            (keys_of(profile.settings), None)
            if metadata is None
            else (msgspec.json.decode(metadata.keys), metadata.revision)
        )

    def read(self, name: str, keys: dict[str, Any]) -> Profile:
        return profile_in(name, keys, self._settings, decoder_for(self._settings))

    def trained(self, profile: Profile) -> tuple[TrainedProfile, list[Document]]:
        """Return a profile ready to match, and its examples. Raise Problem if it has nothing to match on."""
        try:
            if (alert := plain_alert(profile, "fused")) is not None:
                return alert, []
            with self._mirror.state() as state:
                if state.catalogue.model.format_version == 1:
                    raise FilterdError(
                        "the model file has format version 1; train it again before adding a profile that learns"
                    )
            with self._backgrounds.trainer() as trainer:
                return trainer.train(profile)
        except Problem:
            raise
        except FilterdError as error:
            raise invalid(Fault("description", str(error).replace(f"profile {profile.name!r}", "it"))) from None

    def put(self, name: str, keys: dict[str, Any], if_match: str | None = None, only_new: bool = False) -> bool:
        """Store a profile, and return whether it is new."""
        name = checked_name(name)
        self._checked_metadata(name, if_match, only_new)  # before the work of training
        profile = self.read(name, keys)
        trained, examples = self.trained(profile)
        self._require_routes(profile)
        with self._writing:
            metadata = self._checked_metadata(name, if_match, only_new)
            new = replace(
                metadata or self._new_metadata(), revision=secrets.token_hex(8), keys=msgspec.json.encode(keys)
            )
            self._store(wire.StoredProfile(name, new, replace(trained, life=new.id), examples))
        return metadata is None

    def delete(self, name: str, if_match: str | None = None) -> None:
        """The judgements go second. If that fails, they belong to a life that is over, and are ignored."""
        with self._writing:
            if (metadata := self._checked_metadata(name, if_match, False)) is None:
                raise not_found(f"there is no profile {quote(name)}")
            with self._mirror.state() as state:
                verdicts = {key: verdict for key, verdict in state.verdicts.items() if key[:2] == (name, metadata.id)}
            keys = [judgement_key(key, verdict.stamp) for key, verdict in verdicts.items()]
            self._store(wire.StoredProfile(name))
            self._link.publish([Outgoing(self._names.judgements, 0, key, None) for key in keys])

    def outdated(self) -> list[str]:
        """Return the live profiles that were trained against an earlier background."""
        with self._mirror.state() as state:
            current, deployed = state.catalogue.live_background.id, state.catalogue.deployed
            return [name for name in state.live_profiles if deployed[name].scoring and deployed[name].inputs != current]

    def retrain_outdated(self) -> None:
        """One that cannot be trained keeps its weights, and holds up no other. A new background gives it new tries."""
        if (background := self._backgrounds.current.id) != self._failed_with:
            self._failed_with = background
            self._failures.clear()
        for name in self.outdated():
            if self._failures[name] < _TRIES_TO_RETRAIN:
                try:
                    self._retrain(name)
                except Exception as error:
                    if isinstance(error, Problem) and error.status == HTTPStatus.SERVICE_UNAVAILABLE:
                        raise  # Kafka's fault, and not this profile's
                    self._failures[name] += 1
                    log(logging.WARNING, "a live profile was not trained again", profile=name, cause=cause(error))

    def _retrain(self, name: str) -> None:
        """Its keys and its revision stay. An edit that comes meanwhile is not overwritten."""
        keys, revision = self.keys(name)
        trained, examples = self.trained(self.read(name, keys))
        with self._writing:
            if metadata := self._checked_metadata(name, revision, False):
                self._store(wire.StoredProfile(name, metadata, replace(trained, life=metadata.id), examples))

    def _checked_metadata(self, name: str, if_match: str | None, only_new: bool) -> LiveProfileMetadata | None:
        with self._mirror.state() as state:
            metadata = state.live_profiles.get(name)
            if metadata is None and name in state.catalogue.deployed:
                message = f"{quote(name)} is a profile of the model file; change it there, or choose another name"
                raise Problem(HTTPStatus.CONFLICT, message, [Fault("name", message)])
        if metadata is not None and only_new:
            message = f"there is already a profile {quote(name)}; choose another name"
            raise Problem(HTTPStatus.PRECONDITION_FAILED, message, [Fault("name", message)])
        expected = (
            None if if_match is None else {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
        )
        if expected is not None and (metadata is None or expected.isdisjoint(("*", metadata.revision))):
            raise Problem(
                HTTPStatus.PRECONDITION_FAILED, f"{quote(name)} has changed since you fetched it; load it again"
            )
        return metadata

    def _new_metadata(self) -> LiveProfileMetadata:
        with self._link.clients() as clients:
            topic_id, ends = feedback_end(clients.topics)
        return LiveProfileMetadata(secrets.token_hex(8), time.time(), ends, feedback_topic_id=topic_id)

    def _require_routes(self, profile: Profile) -> None:
        if profile.settings.delivery.route is not None:
            with self._link.clients() as clients:
                try:
                    clients.topics.require(self._names.routes({profile.name: profile.settings.delivery}), "WRITE")
                except Refused as refusal:
                    raise invalid(Fault("route", str(refusal))) from None

    def _store(self, stored: wire.StoredProfile) -> None:
        value = wire.pack(replace(stored, version=wire.PROFILE_VERSION))
        self._link.store([Outgoing(self._names.judgements, 0, profile_key(stored.name), value)])
