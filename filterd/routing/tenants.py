"""What routing keeps belongs to one life of one profile, so a name that is used again starts clean."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from filterd.core.candidates import Candidates, profile_digests
from filterd.core.kernel import Array


class Tenant(NamedTuple):
    """The first life that routing sees under a name has the `life` "", which is all that a replay has."""

    profile: str
    life: str = ""

    @property
    def key(self) -> str:
        """As checkpoints store it."""
        return f"{self.profile}\0{self.life}" if self.life else self.profile

    @property
    def code(self) -> int:
        return int(profile_digests([self.profile])[0, 0]) ^ _life_code(self.life)


def tenant_codes(candidates: Candidates, lives: Mapping[str, str]) -> Array:
    """Return the `code` of each match's tenant. `lives` need not list the profiles whose life is ""."""
    codes = candidates.profile_codes()
    if lives:
        life_codes = {profile: _life_code(life) for profile, life in lives.items()}
        codes ^= np.array([life_codes.get(profile, 0) for profile in candidates.profiles.tolist()], np.uint64)
    return codes


def _life_code(life: str) -> int:
    return xxh3_64_intdigest(life.encode()) if life else 0
