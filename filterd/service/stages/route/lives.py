"""Which life of a profile each candidate is of, when names are deleted and used again."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from filterd.routing.tenants import Tenant

_MODEL_FILE = "model file"  # in place of its empty life, which would be the first tenant's


class Lives(Struct):
    """Replicas learn of a change one by one, so two lives' candidates can alternate. Each goes to its own tenant.

    Earlier releases did not say the life. What they left is the first tenant's, and so passes to the first life seen.
    """

    first_seen: dict[str, dict[str, int]] = {}  # the offset of each life of each name, in order

    def note(self, lives: Mapping[str, str], offset: int) -> tuple[dict[str, str], list[Tenant]]:
        """Take the lives of a record's profiles. Return each `Tenant.life` but "", and the tenants that they replace.

        The answer is the same when the record is read again.
        """
        later_lives, replaced = {}, []
        for profile, life in lives.items():
            seen = self.first_seen.setdefault(profile, {})
            is_new = seen.setdefault(life, offset) == offset
            if len(seen) > 1 and (tenant := self._tenant(profile, life)).life:
                later_lives[profile] = tenant.life
                replaced += [self._tenant(profile, other) for other in seen if is_new and seen[other] < offset]
        return later_lives, replaced

    def tenants(self, lives: Iterable[tuple[str, str]]) -> list[Tenant]:
        """Return the tenants of those of these names and lives that may have any state here."""
        return [self._tenant(name, life) for name, life in lives if life in self.first_seen.get(name, (life,))]

    def life_of(self, tenant: Tenant) -> str | None:
        """Return the life as the catalogue has it, or None if only an earlier release has sent its candidates."""
        if tenant.life:
            return "" if tenant.life == _MODEL_FILE else tenant.life
        return next(iter(self.first_seen.get(tenant.profile, ())), None)

    def _tenant(self, profile: str, life: str) -> Tenant:
        first = next(iter(self.first_seen.get(profile, ())), life)
        return Tenant(profile, "" if life == first else life or _MODEL_FILE)
