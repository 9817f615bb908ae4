"""What earlier formats stored, in today's terms. Weights and judgements are taken as they are."""

from typing import Any

from msgspec.structs import replace

from filterd.model.schema import Model, TrainedProfile


def migrated_model(model: Model) -> Model:
    """Take a model of format 1 or 2."""
    return replace(model, profiles=list(map(migrated_profile, model.profiles)))


def migrated_profile(profile: TrainedProfile) -> TrainedProfile:
    """A plain alert's description was text for people. It becomes the note, so that training never scores by it."""
    if not _has_note_as_description(profile):
        return profile
    return replace(profile, settings=replace(profile.settings, description="", note=profile.settings.description))


def migrated_keys(keys: dict[str, Any], profile: TrainedProfile) -> dict[str, Any]:
    """Return the keys that give `migrated_profile(profile)`, of those that gave the profile."""
    if not _has_note_as_description(profile):
        return keys
    return {"note" if key == "description" else key: value for key, value in keys.items()}


def _has_note_as_description(profile: TrainedProfile) -> bool:
    return profile.scoring is None and bool(profile.settings.description)
