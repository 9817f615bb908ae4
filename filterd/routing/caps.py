"""Caps: how many matches a profile may publish in a period, and how many digests of a backlog."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from filterd.core.records import Delivery
from filterd.routing.tenants import Tenant
from filterd.routing.windows import NO_TIME, Window

BACKLOG_SECONDS = 600.0
"""A window is of a backlog if it closes more than this after its end, and more than its own length."""


class Allowance(Struct, gc=False, array_like=True):
    """How much of its cap a profile has used in the period that began at `start`."""

    start: float
    matches: int = 0
    digests: int = 0  # of a backlog


class MergedDigest(Struct, gc=False, array_like=True):
    """The windows of a backlog that a cap holds back, as one."""

    window: Window
    period_start: float  # in which the first was held


def has_caps(deliveries: Mapping[str, Delivery]) -> bool:
    return any(delivery.cap is not None for delivery in deliveries.values())


class Caps:
    """Both tables are by `Tenant.key`."""

    def __init__(
        self, allowances: Mapping[str, Allowance] | None = None, merged: Mapping[str, MergedDigest] | None = None
    ) -> None:
        self.allowances, self.merged = dict(allowances or {}), dict(merged or {})

    def take_match(self, key: str, delivery: Delivery, clock: float) -> bool:
        """Count a match against its profile's cap, or return False if that is used up."""
        allowance = self._allowance(key, delivery, clock)
        if allowance.matches >= (delivery.cap or 0):
            return False
        allowance.matches += 1
        return True

    def limit_digests(self, closed: Iterable[Window], clock: float, is_caught_up: bool) -> list[Window]:
        """Return the windows to publish now. Of a backlog a profile gets `cap` a period, and the last has the rest.

        That last waits until the backlog has been read, or until the next period.
        """
        published = [window for window in closed if not self._holds(window, clock)]
        for key, merged in sorted(self.merged.items()):
            delivery = merged.window.delivery
            allowance = self._allowance(key, delivery, clock)
            if allowance.digests < (delivery.cap or 0) and (is_caught_up or allowance.start != merged.period_start):
                allowance.digests += 1
                published.append(self.merged.pop(key).window)
        return published

    def forget(self, tenants: Iterable[Tenant]) -> None:
        for tenant in tenants:
            self.allowances.pop(tenant.key, None)
            self.merged.pop(tenant.key, None)

    def _holds(self, window: Window, clock: float) -> bool:
        delivery = window.delivery
        if delivery.cap is None or clock - window.end <= max(delivery.window, BACKLOG_SECONDS):
            return False
        key = window.tenant.key
        allowance = self._allowance(key, delivery, clock)
        if key in self.merged:
            self.merged[key].window.absorb(window)
        elif allowance.digests >= delivery.cap - 1:
            self.merged[key] = MergedDigest(window, allowance.start)
        else:
            allowance.digests += 1
        return key in self.merged

    def _allowance(self, key: str, delivery: Delivery, clock: float) -> Allowance:
        start = clock if clock == NO_TIME else clock // delivery.cap_period * delivery.cap_period
        allowance = self.allowances.get(key)
        # Replicas' clocks differ a little, so one step back does not begin a new period.
        if allowance is None or not start <= allowance.start <= start + delivery.cap_period:
            allowance = self.allowances[key] = Allowance(start)
        return allowance
